#pragma once

#include <QWidget>
#include <array>

#include "ui/models/session.h"

namespace fusescope::ui {

// A page follows the session's signals from the moment it is made.
[[nodiscard]] QWidget* make_summary_page(Session& session);
[[nodiscard]] QWidget* make_step_page(Session& session);
[[nodiscard]] QWidget* make_ops_page(Session& session);
[[nodiscard]] QWidget* make_diff_page(Session& session);
[[nodiscard]] QWidget* make_compare_page(Session& session);
[[nodiscard]] QWidget* make_kernels_page(Session& session);
[[nodiscard]] QWidget* make_segments_page(Session& session);
[[nodiscard]] QWidget* make_sweeps_page(Session& session);
[[nodiscard]] QWidget* make_host_page(Session& session);
[[nodiscard]] QWidget* make_problems_page(Session& session);

// The summary alone, of a run that is still being read.
[[nodiscard]] QWidget* make_summary_preview(const std::shared_ptr<const OpenRun>& outline);

// Shows `hint` in the place of `content` while the open run has nothing for it.
[[nodiscard]] QWidget* with_hint(QWidget* content, Session& session, const QString& name,
                                 const std::function<bool(const Run&)>& is_empty, const QString& hint);

struct PageKind {
  const char* name;  // For --page
  const char* title;
  QWidget* (*make)(Session&);
};

// In the order of the tabs. The first is the default.
inline constexpr std::array kPages{PageKind{"summary", "Summary", make_summary_page},
                                   PageKind{"step", "Step", make_step_page},
                                   PageKind{"ops", "Ops", make_ops_page},
                                   PageKind{"compare", "Compare", make_compare_page},
                                   PageKind{"segments", "Segments", make_segments_page},
                                   PageKind{"kernels", "Kernels", make_kernels_page},
                                   PageKind{"sweeps", "Sweeps", make_sweeps_page},
                                   PageKind{"host", "Host", make_host_page},
                                   PageKind{"diff", "Diff", make_diff_page},
                                   PageKind{"problems", "Problems", make_problems_page}};

}  // namespace fusescope::ui
