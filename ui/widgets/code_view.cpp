#include "ui/widgets/code_view.h"

#include <QRegularExpression>
#include <QSyntaxHighlighter>

namespace fusescope::ui {
namespace {

// Generated code has no strings or comments that span lines, so one pattern serves all three languages.
class Highlighter : public QSyntaxHighlighter {
 public:
  using QSyntaxHighlighter::QSyntaxHighlighter;

 protected:
  void highlightBlock(const QString& text) override {
    static const QRegularExpression kTokens(
        R"(((?:^|\s)(?:# |// ).*)|("[^"]*"|'[^']*')|(^\s*[#@][\w.]+|\b(?:def|return|del|for|in|if|else|while|import|from|with|None|True|)"
        R"(False|const|constexpr|auto|void|float|double|int|bool|int64_t|extern|static_cast|__global__|__shared__|true|false)\b)|(\b\d[\w.]*))");
    // Each reads on both a light and a dark page.
    static const std::array kColors{QColor("#808890"), QColor("#1a9e73"), QColor("#2f86d6"),
                                    QColor("#d0702a")};
    for (const QRegularExpressionMatch& match : kTokens.globalMatch(text)) {
      setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                kColors.at(match.lastCapturedIndex() - 1));
    }
  }
};

}  // namespace

QPlainTextEdit* make_code_view(const QString& name) {
  auto* view = new QPlainTextEdit;
  view->setObjectName(name);
  view->setAccessibleName(name);
  view->setReadOnly(true);
  view->setLineWrapMode(QPlainTextEdit::NoWrap);
  QFont fixed("monospace", view->font().pointSize());
  fixed.setStyleHint(QFont::Monospace);
  view->setFont(fixed);
  new Highlighter(view->document());
  return view;
}

}  // namespace fusescope::ui
