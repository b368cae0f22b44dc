#include <algorithm>

#include "core/import/csv.h"
#include "core/import/launch_table.h"
#include "core/model/error.h"
#include "core/model/strings.h"
#include "core/ops/op_traits.h"

// Nsight Compute's CSV. The details page has a row for each metric of a launch, the raw page a column, and
// a summary a row for each metric of a kernel, with no launch ids.
namespace fusescope {
namespace {

struct Reading {
  std::string value;
  std::string unit;
};

struct Launch {
  std::string name;
  std::string grid;
  std::string block;
  std::string device;
  std::string process;
  std::string invocations;
  std::map<std::string, Reading> metrics;
};

// Empty for a metric that we do not use.
std::string_view role_of(std::string_view metric) {
  static const std::map<std::string_view, std::string_view> kRoles{
      {"Duration", "time"},
      {"gpu__time_duration.sum", "time"},
      {"gpu__time_duration.avg", "time"},
      {"gpu__time_active.sum", "active"},
      {"gpu__time_active.avg", "active"},
      {"dram__bytes_read.sum", "read"},
      {"dram__bytes_op_read.sum", "read"},
      {"dram__bytes_write.sum", "write"},
      {"dram__bytes_op_write.sum", "write"},
      {"dram__bytes.sum", "moved"},
      {"Registers Per Thread", "registers"},
      {"launch__registers_per_thread", "registers"},
      {"Static Shared Memory Per Block", "static"},
      {"launch__shared_mem_per_block_static", "static"},
      {"Dynamic Shared Memory Per Block", "dynamic"},
      {"launch__shared_mem_per_block_dynamic", "dynamic"}};
  return kRoles.contains(metric) ? kRoles.at(metric) : "";
}

// To nanoseconds or bytes.
double scale_of(std::string_view unit) {
  static const std::map<std::string_view, double> kScales{
      {"ns", 1},        {"nsecond", 1}, {"us", 1e3},     {"usecond", 1e3}, {"ms", 1e6},
      {"msecond", 1e6}, {"s", 1e9},     {"second", 1e9}, {"byte", 1},      {"Kbyte", 1e3},
      {"Mbyte", 1e6},   {"Gbyte", 1e9}, {"Tbyte", 1e12}, {"register", 1}};
  const auto scale = kScales.find(unit.substr(0, unit.find('/')));
  if (scale == kScales.end())
    throw InputError("it gives a figure in the unknown unit '" + shortened(unit, 40) +
                     "'. Export it with --print-units base");
  return scale->second;
}

class NcuReader final : public LineReader {
 public:
  explicit NcuReader(Imported& file) : file_(file) {}

  void read(std::string_view line, bool is_whole) override {
    if (contains(line, "Kernel Name") && read_header(line)) return;
    if (header_.empty()) return;
    row_ = csv_cells(line, delimiter_);
    const bool is_cut = std::ranges::count(line, '"') % 2 != 0;
    if (is_raw() && units_.empty() && !row_.empty() && cell("Kernel Name").empty() && row_.front().empty()) {
      units_ = row_;
    } else if (!row_.empty() && parse_number(row_.front())) {
      // A figure that was cut short would read as another.
      if (is_cut && !is_whole) row_.pop_back();
      add_row();
    }
  }

  void finish() override {
    if (header_.empty()) return;
    file_.add_format("Nsight Compute CSV");
    file_.add_damage(damaged_, "Some rows are incomplete, and are left out");
    std::map<std::pair<std::string, std::string>, LaunchTable> tables;
    for (const Launch& launch : launches_) add_launch(launch, tables[{launch.process, launch.device}]);
    for (auto& [key, table] : tables) {
      KernelProfile& profile = table.finish(
          file_, file_.name + (tables.size() > 1 ? ", process " + key.first + ", device " + key.second : ""));
      if (parse_number(key.second)) profile.device = "cuda:" + key.second;
    }
    file_.add_remark("profiled alone",
                     "Nsight Compute runs each kernel alone, by default with flushed caches and locked "
                     "clocks, so its times differ from a trace's");
  }

 private:
  bool read_header(std::string_view line) {
    for (const char delimiter : kCsvDelimiters) {
      CsvRow cells = csv_cells(line, delimiter);
      const auto is_metric = [](const std::string& name) {
        return name == "Metric Name" || contains(name, "__");
      };
      if (std::ranges::count(cells, "Kernel Name") == 0 || std::ranges::none_of(cells, is_metric)) continue;
      header_ = std::move(cells);
      delimiter_ = delimiter;
      units_.clear();
      positions_.clear();
      if (!style_) style_.emplace(delimiter, file_.options.decimal);
      return true;
    }
    return false;
  }

  [[nodiscard]] bool has(std::string_view column) const { return std::ranges::count(header_, column) > 0; }
  [[nodiscard]] bool is_raw() const { return !has("Metric Name"); }

  [[nodiscard]] std::string cell(std::string_view column) const {
    const auto index = static_cast<std::size_t>(std::ranges::find(header_, column) - header_.begin());
    return index < std::min(header_.size(), row_.size()) ? row_[index] : "";
  }

  void add_row() {
    const std::string value = cell(has("Metric Value") ? "Metric Value" : "Average");
    const bool is_rule = !cell("Rule Name").empty();
    if (cell("Kernel Name").empty() || (!is_raw() && !is_rule && cell("Metric Name").empty())) {
      ++damaged_;
      return;
    }
    const CsvRow key{cell("ID"),        cell("Process ID"), cell("Kernel Name"),
                     cell("Grid Size"), cell("Block Size"), cell(has("Device") ? "Device" : "Device Id")};
    const auto [position, is_new] = positions_.try_emplace(key, launches_.size());
    if (is_new) launches_.push_back({key[2], key[3], key[4], key[5], key[1], cell("Invocations")});
    const auto add = [&, &launch = launches_[position->second]](
                         const std::string& metric, const std::string& text, const std::string& unit) {
      style_->observe(text);
      const std::string role(role_of(metric));
      if (!role.empty() && text.empty()) ++damaged_;
      if (!role.empty() && !text.empty()) launch.metrics.try_emplace(role, Reading{text, unit});
    };
    if (!is_raw()) return add(cell("Metric Name"), value, cell("Metric Unit"));
    for (std::size_t column = 0; column < std::min(header_.size(), row_.size()); ++column) {
      if (contains(header_[column], "__"))
        add(header_[column], row_[column], column < units_.size() ? units_[column] : "");
    }
  }

  void add_launch(const Launch& launch, LaunchTable& table) const {
    const auto metric = [&](const char* role) -> std::optional<double> {
      const auto reading = launch.metrics.find(role);
      const auto number =
          reading == launch.metrics.end() ? std::nullopt : style_->read(reading->second.value);
      return number ? std::optional(*number * scale_of(reading->second.unit)) : std::nullopt;
    };
    const auto sum = [&](const char* first, const char* second) {
      return metric(first) && metric(second) ? as_integer(*metric(first) + *metric(second)) : std::nullopt;
    };
    const auto extents = [](const std::string& text) {
      return text.size() > 2 ? std::optional(text.substr(1, text.size() - 2)) : std::nullopt;
    };
    KernelTotal total{.kernel = {launch.name, "kernel", extents(launch.grid), extents(launch.block),
                                 as_integer(metric("registers")), sum("static", "dynamic")}};
    total.kernel.measured_bytes = metric("moved") ? as_integer(metric("moved")) : sum("read", "write");
    const auto count = as_integer(style_->read(launch.invocations)).value_or(1);
    if (!launch.invocations.empty()) total.note = "from a summary, so the median is a mean";
    table.add(table.row_for(total), metric(metric("time") ? "time" : "active"),
              std::clamp<std::int64_t>(count, 1, std::int64_t{1} << 31U));
  }

  Imported& file_;
  char delimiter_ = ',';
  CsvRow header_;
  CsvRow units_;
  CsvRow row_;
  std::optional<NumberStyle> style_;
  std::map<CsvRow, std::size_t> positions_;
  std::vector<Launch> launches_;
  std::int64_t damaged_ = 0;
};

}  // namespace

std::unique_ptr<LineReader> make_ncu_reader(Imported& file) { return std::make_unique<NcuReader>(file); }

}  // namespace fusescope
