#include "ui/widgets/facts_view.h"

namespace fusescope::ui {

FactsView::FactsView(const QString& name, QWidget* parent) : QTextBrowser(parent) {
  setObjectName(name);
  setAccessibleName(name);
  setOpenLinks(false);
  setUndoRedoEnabled(false);
  // Later, since following a link replaces the text that is handling the click.
  connect(
      this, &QTextBrowser::anchorClicked, this,
      [this](const QUrl& url) {
        const std::size_t index = url.fragment().toUInt();
        if (index >= links_.size()) return;
        const std::function<void()> follow = links_[index];  // It empties the list.
        follow();
      },
      Qt::QueuedConnection);
}

void FactsView::start_over() {
  links_.clear();
  document()->clear();
}

void FactsView::add_heading(const QString& text) {
  QTextCharFormat bold;
  bold.setFontWeight(QFont::Bold);
  add_paragraph(14).insertText(text, bold);
}

void FactsView::add_fact(const QString& topic, const QString& text, std::function<void()> follow) {
  QTextCursor cursor = add_paragraph(5);
  QTextCharFormat format;
  // Both colours read on a light and on a dark page.
  format.setForeground(QColor("#808890"));
  if (!topic.isEmpty()) cursor.insertText(topic + ": ", format);
  format.clearForeground();
  if (follow) {
    format.setAnchor(true);
    format.setAnchorHref("#" + QString::number(links_.size()));
    format.setForeground(QColor("#2f86d6"));
    links_.push_back(std::move(follow));
  }
  cursor.insertText(text, format);
}

QTextCursor FactsView::add_paragraph(int top_pixels) {
  QTextCursor cursor(document());
  cursor.movePosition(QTextCursor::End);
  QTextBlockFormat block;
  block.setTopMargin(top_pixels);
  if (!document()->isEmpty()) cursor.insertBlock(block, {});
  moveCursor(QTextCursor::Start);
  return cursor;
}

}  // namespace fusescope::ui
