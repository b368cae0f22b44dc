#pragma once

#include <QTextBrowser>
#include <functional>
#include <vector>

namespace fusescope::ui {

// Headings, paragraphs and links, added one after the other. No text is ever taken for markup.
class FactsView : public QTextBrowser {
 public:
  explicit FactsView(const QString& name, QWidget* parent = nullptr);

  void start_over();
  void add_heading(const QString& text);
  // With `follow`, the text is a link. `topic` may be empty.
  void add_fact(const QString& topic, const QString& text, std::function<void()> follow = {});

 private:
  QTextCursor add_paragraph(int top_pixels);

  std::vector<std::function<void()>> links_;
};

}  // namespace fusescope::ui
