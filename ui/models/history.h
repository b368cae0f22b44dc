#pragma once

#include <optional>
#include <string>
#include <vector>

namespace fusescope::ui {

struct Place {
  int page = 0;
  std::string region;

  bool operator==(const Place&) const = default;
};

// Back and forward, as in a browser.
class History {
 public:
  void visit(const Place& place) {
    if (!places_.empty() && places_.at(position_) == place) return;
    if (!places_.empty()) places_.resize(++position_);
    places_.push_back(place);
  }

  [[nodiscard]] bool can_move(int steps) const {
    return position_ + steps >= 0 && position_ + steps < std::ssize(places_);
  }

  Place move(int steps) { return places_.at(position_ += steps); }

 private:
  std::vector<Place> places_;
  int position_ = 0;
};

}  // namespace fusescope::ui
