#include "ui/widgets/theme.h"

#include <QApplication>
#include <QPainter>
#include <QPalette>
#include <QSvgRenderer>

#include "embedded/fusescope_svg.h"

namespace fusescope::ui {
namespace {

QPalette theme_palette(bool is_dark) {
  const auto pick = [is_dark](const char* light, const char* dark) { return QColor(is_dark ? dark : light); };
  QPalette palette(pick("#efefef", "#33383f"), pick("#efefef", "#262a30"));
  palette.setColor(QPalette::Base, pick("#ffffff", "#181b1f"));
  palette.setColor(QPalette::AlternateBase, pick("#f5f6f8", "#20242a"));
  palette.setColor(QPalette::Highlight, QColor("#2a6fb0"));
  palette.setColor(QPalette::HighlightedText, Qt::white);
  for (const auto role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText}) {
    palette.setColor(role, pick("#1c2024", "#e4e7eb"));
    palette.setColor(QPalette::Disabled, role, QColor("#858c94"));
  }
  palette.setColor(QPalette::PlaceholderText, pick("#6b737c", "#98a1ab"));
  return palette;
}

}  // namespace

void apply_theme(const QString& name) {
  static const QPalette kSystem = QApplication::palette();
  QApplication::setPalette(name == "system" ? kSystem : theme_palette(name == "dark"));
}

QIcon application_icon() {
  QPixmap picture(256, 256);
  picture.fill(Qt::transparent);
  QPainter painter(&picture);
  QSvgRenderer(QByteArray(embedded::kFusescopeSvg)).render(&painter);
  painter.end();
  return {picture};
}

}  // namespace fusescope::ui
