#pragma once

#include <QWidget>

#include "ui/models/session.h"

namespace fusescope::ui {

// Draws a block of a page. A later block of the same kind and name takes over its widgets, so that a table
// keeps its order and its search, and tabs and borders stay where they are.
class BlockView : public QWidget {
 public:
  explicit BlockView(Session& session);

  // `open` is what the block points into.
  void show_block(page::Block block, std::shared_ptr<const OpenRun> open);
  // Composes a block of the open run on a pool thread, and then shows it. A later call overtakes this one.
  void compose(const std::function<page::Block()>& work);

 private:
  // Each makes its widget if there is none, and fills it.
  void present(std::monostate /*nothing*/) {}
  void present(const page::Text& text);
  void present(const page::Button& button);
  void present(const page::Chooser& chooser);
  void present(const page::Rows& rows);
  void present(const page::Tree& tree);
  void present(const page::Picture& picture);
  void present(const page::Lanes& lanes);
  void present(const page::Detail& detail);
  void present(const page::Group& group);

  // `frame` holds `widget`, if that has more around it.
  void adopt(QWidget* widget, QWidget* frame = nullptr);
  BlockView* add_inner() { return inner_.emplace_back(new BlockView(session_)); }
  void make_group(page::Arrangement arrangement);
  void press();
  void choose(std::optional<std::size_t> option);
  void lead_on();
  void search_graph(const QString& text);
  void show_chosen();
  // False while a run is still being read, and after another has been opened.
  [[nodiscard]] bool is_live() const { return open_ == session_.shared(); }
  [[nodiscard]] QString name() const;

  Session& session_;
  std::shared_ptr<const OpenRun> open_;
  page::Block block_;
  page::SharedChoice choice_;
  QWidget* widget_ = nullptr;
  QWidget* frame_ = nullptr;
  std::vector<BlockView*> inner_;
  QList<int> shares_;  // Of a group's blocks
  std::uint64_t latest_request_ = 0;
};

}  // namespace fusescope::ui
