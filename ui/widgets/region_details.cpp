#include "ui/widgets/region_details.h"

#include <QBoxLayout>
#include <QPlainTextEdit>
#include <QTabWidget>

#include "ui/models/text.h"
#include "ui/widgets/code_view.h"
#include "ui/widgets/parts.h"
#include "ui/widgets/table_view.h"

namespace fusescope::ui {

RegionDetails::RegionDetails(QWidget* parent)
    : QWidget(parent),
      heading_(make_heading("region heading")),
      verdict_(make_label("region verdict")),
      timings_(new TableView("region timings")),
      kernels_(new TableView("region kernels")),
      source_(new TableView("region source")),
      program_(make_code_view("region program")),
      traffic_(new TableView("region bytes")) {
  auto* tabs = new QTabWidget;
  tabs->setObjectName("region tabs");
  tabs->setDocumentMode(true);
  tabs->addTab(kernels_, "Kernels");
  tabs->addTab(source_, "Source lines");
  tabs->addTab(program_, "Ops and program");
  tabs->addTab(traffic_, "Bytes per tensor");

  auto* layout = new QVBoxLayout(this);
  layout->setContentsMargins({});
  layout->addWidget(make_column({{heading_}, {verdict_}, {timings_}, {tabs, 1}}));
}

void RegionDetails::show_region(const RegionResults& region) {
  heading_->setText(to_qt(region.heading));
  verdict_->setText(to_qt(region.verdict));
  timings_->set_table(region.timings);
  timings_->fit_height();
  kernels_->set_table(region.kernels);
  source_->set_table(region.source);
  traffic_->set_table(region.traffic);
  std::string text = region.ops.empty() ? "" : "# Ops: " + region.ops + "\n";
  for (const Listing& program : region.programs) text += "\n# " + program.title + "\n" + program.text;
  program_->setPlainText(to_qt(text));
}

}  // namespace fusescope::ui
