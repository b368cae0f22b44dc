#include "ui/models/table_model.h"

#include "core/report/cells.h"
#include "ui/models/text.h"

namespace fusescope::ui {
namespace {

int alignment_of(const Column& column) {
  return (Qt::AlignVCenter | (column.unit == Unit::kText ? Qt::AlignLeft : Qt::AlignRight)).toInt();
}

}  // namespace

void TableModel::set_table(Table table) {
  beginResetModel();
  table_ = std::move(table);
  endResetModel();
}

int TableModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(table_.rows.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(table_.columns.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const Column& column = table_.columns[index.column()];
  const Cell& cell = table_.rows[index.row()][index.column()];
  switch (role) {
    case Qt::DisplayRole:
      return to_qt(display_text(cell, column.unit));
    case Qt::TextAlignmentRole:
      return alignment_of(column);
    case Qt::ToolTipRole:
      if (const auto detail = cell_detail(table_, index.row(), index.column()))
        return as_rich_text(to_qt(*detail));
      if (column.unit != Unit::kText || !is_known(cell)) return {};
      return as_rich_text(to_qt(display_text(cell, column.unit)));
    case kNeedsCareRole:
      return needs_care(table_, index.row(), index.column());
    case kBarShareRole:
      if (const auto share = bar_share(column, cell)) return *share;
      return {};
    default:
      return {};
  }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({})) return {};
  const Column& column = table_.columns[section];
  switch (role) {
    case Qt::DisplayRole:
      return to_qt(column.title);
    case Qt::ToolTipRole:
      return as_rich_text(to_qt(column.help));
    case Qt::TextAlignmentRole:
      return alignment_of(column);
    case Qt::InitialSortOrderRole:
      return column.unit == Unit::kText ? Qt::AscendingOrder : Qt::DescendingOrder;
    default:
      return {};
  }
}

SortedTableModel::SortedTableModel(TableModel* source, QObject* parent)
    : QSortFilterProxyModel(parent), source_(source) {
  setFilterCaseSensitivity(Qt::CaseInsensitive);
  setFilterKeyColumn(-1);
  QSortFilterProxyModel::setSourceModel(source);
}

bool SortedTableModel::lessThan(const QModelIndex& left, const QModelIndex& right) const {
  const Cell& first = source_->table().rows[left.row()][left.column()];
  const Cell& second = source_->table().rows[right.row()][right.column()];
  if (is_known(first) != is_known(second)) return is_known(first) == (sortOrder() == Qt::AscendingOrder);
  if (as_number(first) && as_number(second)) return as_number(first) < as_number(second);
  return first < second;
}

}  // namespace fusescope::ui
