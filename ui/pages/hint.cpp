#include <QStackedWidget>

#include "ui/pages/pages.h"
#include "ui/widgets/parts.h"

namespace fusescope::ui {

QWidget* with_hint(QWidget* content, Session& session, const QString& name,
                   const std::function<bool(const Run&)>& is_empty, const QString& hint) {
  QLabel* label = make_label(name + " hint", hint);
  label->setMargin(20);
  label->setAlignment(Qt::AlignCenter);
  auto* stack = new QStackedWidget;
  stack->addWidget(content);
  stack->addWidget(label);
  QObject::connect(&session, &Session::opened, stack, [=, &session] {
    stack->setCurrentWidget(is_empty(session.current()->run) ? label : content);
  });
  return stack;
}

}  // namespace fusescope::ui
