#pragma once

#include <map>

#include "core/pages/blocks.h"
#include "core/report/markup.h"
#include "core/report/timeline_json.h"

namespace fusescope {

// Writes the pages of one report as HTML. A list or a table fills its room with its first items, and says
// what it left out.
class BlockWriter {
 public:
  // Links lead to the spans of `timeline`, if there is one. It must be written after them.
  explicit BlockWriter(const Timeline* timeline) : timeline_(timeline) {}

  [[nodiscard]] Markup write(const page::Block& block, std::size_t most_bytes);

 private:
  static constexpr double kPagePixels = 1240;

  void add(const char* pattern, const auto&... arguments) { html_ += markup(pattern, arguments...); }
  void add_block(const page::Block& block);
  void add_content(std::monostate /*nothing*/, const std::string& /*name*/) {}
  void add_content(const page::Text& text, const std::string& name);
  void add_content(const page::Button& button, const std::string& name);
  void add_content(const page::Chooser& chooser, const std::string& name);
  void add_content(const page::Rows& rows, const std::string& name);
  void add_content(const page::Tree& tree, const std::string& name);
  void add_content(const page::Picture& picture, const std::string& name);
  void add_content(const page::Lanes& lanes, const std::string& name);
  void add_content(const page::Detail& detail, const std::string& name);
  void add_content(const page::Group& group, const std::string& name);
  // Returns how many fit.
  std::size_t add_items(std::size_t count, std::size_t most_bytes,
                        const std::function<void(std::size_t)>& add_item);

  [[nodiscard]] std::size_t room() const { return end_ - std::min(end_, html_.text.size()); }
  // What ties the parts of one choice together for the page's script.
  [[nodiscard]] Markup choice_attribute(const char* name, const page::SharedChoice& choice);

  const Timeline* timeline_;
  TimelineLinks links_;
  std::map<page::SharedChoice, std::size_t> choice_numbers_;
  std::map<page::SharedChoice, std::size_t> shown_rows_;  // A plot has only the rows that its table has.
  std::set<std::string> addresses_;
  std::string item_title_;  // Of the item that is being written, which need not repeat it
  Markup html_;
  std::size_t end_ = 0;
  double width_ = kPagePixels;
};

}  // namespace fusescope
