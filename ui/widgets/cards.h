#pragma once

#include <QWidget>
#include <functional>

#include "core/findings/finding.h"
#include "core/report/overview.h"

// The framed parts of a summary.
namespace fusescope::ui {

[[nodiscard]] QWidget* make_headline_row(const std::vector<Headline>& headlines);

// `place` counts from 1. A click anywhere on it calls `follow`, which may be empty.
[[nodiscard]] QWidget* make_finding_card(std::size_t place, const Finding& finding,
                                         const std::function<void()>& follow);

}  // namespace fusescope::ui
