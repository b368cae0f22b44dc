#pragma once

#include <QAbstractTableModel>
#include <memory>

#include "core/views/row_order.h"

namespace fusescope::ui {

// Holds the share of the cell that a bar fills, where the cell has one.
inline constexpr int kBarShareRole = Qt::UserRole;
// True for a figure that a note qualifies.
inline constexpr int kNeedsCareRole = Qt::UserRole + 1;

// The rows of a Table that match a search, in a chosen order. A long table is arranged on a pool thread.
class TableModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  void set_table(std::shared_ptr<const Table> table);
  [[nodiscard]] const Table& table() const { return *table_; }
  // The Table's row for each of the model's.
  [[nodiscard]] const std::vector<std::size_t>& rows() const { return rows_; }
  [[nodiscard]] bool is_arranged() const { return arranged_request_ == latest_request_; }

  void search(const QString& text);
  void sort(int column, Qt::SortOrder order) override;

  [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
  [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  void arrange();
  void show_rows(std::vector<std::size_t> rows);

  std::shared_ptr<const Table> table_ = std::make_shared<Table>();
  RowQuery query_;
  std::vector<std::size_t> rows_;
  std::uint64_t latest_request_ = 0;
  std::uint64_t arranged_request_ = 0;
};

}  // namespace fusescope::ui
