#pragma once

#include <QIcon>
#include <array>

namespace fusescope::ui {

inline constexpr std::array kThemes{"system", "light", "dark"};

// Takes one of kThemes.
void apply_theme(const QString& name);

[[nodiscard]] QIcon application_icon();

}  // namespace fusescope::ui
