#pragma once

#include <QAbstractTableModel>
#include <QSortFilterProxyModel>

#include "core/analysis/table.h"

namespace fusescope::ui {

// Holds the share of the cell that a bar fills, where the cell has one.
inline constexpr int kBarShareRole = Qt::UserRole;
// True for a figure that a note qualifies.
inline constexpr int kNeedsCareRole = Qt::UserRole + 1;

class TableModel : public QAbstractTableModel {
 public:
  using QAbstractTableModel::QAbstractTableModel;

  void set_table(Table table);
  [[nodiscard]] const Table& table() const { return table_; }

  [[nodiscard]] int rowCount(const QModelIndex& parent) const override;
  [[nodiscard]] int columnCount(const QModelIndex& parent) const override;
  [[nodiscard]] QVariant data(const QModelIndex& index, int role) const override;
  [[nodiscard]] QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

 private:
  Table table_;
};

// Searches every column, hidden ones too. Sorts on raw values, with unknown ones last in either direction.
class SortedTableModel : public QSortFilterProxyModel {
 public:
  SortedTableModel(TableModel* source, QObject* parent);

 protected:
  [[nodiscard]] bool lessThan(const QModelIndex& left, const QModelIndex& right) const override;

 private:
  const TableModel* source_;
};

}  // namespace fusescope::ui
