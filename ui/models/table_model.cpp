#include "ui/models/table_model.h"

#include <QtConcurrentRun>

#include "core/views/cells.h"
#include "core/views/wording.h"
#include "ui/models/text.h"
#include "ui/models/work_pool.h"

namespace fusescope::ui {
namespace {

int alignment_of(const Column& column) {
  return (Qt::AlignVCenter | (column.unit == Unit::kText ? Qt::AlignLeft : Qt::AlignRight)).toInt();
}

}  // namespace

void TableModel::set_table(std::shared_ptr<const Table> table) {
  beginResetModel();
  table_ = std::move(table);
  rows_ = matching_rows(*table_, {});
  endResetModel();
  arranged_request_ = ++latest_request_;
  if (query_.column || !query_.search.empty()) arrange();
}

void TableModel::search(const QString& text) {
  query_.search = text.toStdString();
  arrange();
}

void TableModel::sort(int column, Qt::SortOrder order) {
  query_.column = column < 0 ? std::nullopt : std::optional<std::size_t>(column);
  query_.is_descending = order == Qt::DescendingOrder;
  arrange();
}

void TableModel::arrange() {
  constexpr std::size_t kMostRowsAtOnce = 500;
  ++latest_request_;
  if (table_->rows.size() <= kMostRowsAtOnce) return show_rows(matching_rows(*table_, query_));
  QtConcurrent::run(work_pool(), [table = table_, query = query_] {
    return matching_rows(*table, query);
  }).then(this, [this, request = latest_request_](std::vector<std::size_t> rows) {
    if (request == latest_request_) show_rows(std::move(rows));
  });
}

// A reset would make the header forget its widths and hidden columns.
void TableModel::show_rows(std::vector<std::size_t> rows) {
  arranged_request_ = latest_request_;
  if (rows == rows_) return;
  if (!rows_.empty()) {
    beginRemoveRows({}, 0, static_cast<int>(rows_.size()) - 1);
    rows_.clear();
    endRemoveRows();
  }
  if (rows.empty()) return;
  beginInsertRows({}, 0, static_cast<int>(rows.size()) - 1);
  rows_ = std::move(rows);
  endInsertRows();
}

int TableModel::rowCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(rows_.size());
}

int TableModel::columnCount(const QModelIndex& parent) const {
  return parent.isValid() ? 0 : static_cast<int>(table_->columns.size());
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
  if (!index.isValid()) return {};
  const std::size_t row = rows_[index.row()];
  const Column& column = table_->columns[index.column()];
  const Cell& cell = table_->rows[row][index.column()];
  switch (role) {
    case Qt::DisplayRole:
      return to_qt(text_with_unit(cell, column.unit));
    case Qt::TextAlignmentRole:
      return alignment_of(column);
    case Qt::ToolTipRole:
      if (const auto detail = cell_detail(*table_, row, index.column())) return as_tip(*detail);
      if (column.unit != Unit::kText || !is_known(cell)) return {};
      return as_tip(display_text(cell, column.unit));
    case kNeedsCareRole:
      return needs_care(*table_, row, index.column());
    case kBarShareRole:
      if (const auto share = bar_share(column, cell)) return *share;
      return {};
    default:
      return {};
  }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
  if (orientation != Qt::Horizontal || section < 0 || section >= columnCount({})) return {};
  const Column& column = table_->columns[section];
  switch (role) {
    case Qt::DisplayRole:
      return to_qt(column.title);
    case Qt::ToolTipRole:
      return as_tip(column.help);
    case Qt::TextAlignmentRole:
      return alignment_of(column);
    case Qt::InitialSortOrderRole:
      return column.unit == Unit::kText ? Qt::AscendingOrder : Qt::DescendingOrder;
    default:
      return {};
  }
}

}  // namespace fusescope::ui
