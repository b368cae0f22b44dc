#pragma once

#include <QTableView>
#include <optional>

#include "ui/models/table_model.h"

namespace fusescope::ui {

// Every table of the app. Rows are numbered as in the Table, however they are sorted or filtered on screen.
class TableView : public QTableView {
  Q_OBJECT

 public:
  explicit TableView(const QString& name, QWidget* parent = nullptr);

  // Keeps the sorting, the search, and the columns that the user has shown or hidden.
  void set_table(std::shared_ptr<const Table> table);
  [[nodiscard]] bool is_arranged() const { return source_->is_arranged(); }
  [[nodiscard]] const Table& table() const { return source_->table(); }

  // Does not emit row_chosen.
  void select_row(std::optional<std::size_t> row);
  // The caller puts the box in a layout.
  [[nodiscard]] QWidget* make_search_box();
  // Makes the view as tall as its rows.
  void fit_height();
  // For tables of a few rows whose last column holds sentences.
  void wrap_last_column();

 signals:
  void row_chosen(std::size_t row);

 protected:
  void selectionChanged(const QItemSelection& selected, const QItemSelection& deselected) override;

 private:
  void arrange_columns();
  void show_column_menu(const QPoint& position);
  [[nodiscard]] Table shown_rows(bool only_selected) const;

  TableModel* source_;
  std::optional<std::size_t> chosen_row_;  // Outlives a search that hides the row
  QHash<QString, bool> shown_by_user_;     // By key
  bool rearranging_ = false;               // The selection is changing, but not by the user's choice.
};

}  // namespace fusescope::ui
