#include <algorithm>

#include "core/import/launch_table.h"
#include "core/model/strings.h"

// The table that NVFUSER_PROF prints. Its columns move and are renamed between versions.
namespace fusescope {
namespace {

using Cells = std::map<std::string, std::string, std::less<>>;

constexpr std::size_t kDeviceNameWidth = 20;

std::string_view take(std::string_view& rest, std::size_t length) {
  const std::string_view cell = rest.substr(0, length);
  rest.remove_prefix(cell.size());
  return trimmed(cell);
}

// A name with spaces, cut to 18 characters and set right in its column. A paste may have lost the padding.
std::string_view take_device_name(std::string_view& rest) {
  if (rest.starts_with("   ")) return take(rest, 1 + kDeviceNameWidth);
  const std::vector<std::string_view> words = split_words(rest);
  const auto after = std::ranges::find_if(words, [](std::string_view word) {
    return contains_any(word, {"_", ".", "void"});
  });
  return take(rest, after == words.end() ? rest.size() : after->data() - rest.data());
}

// Empty unless every cell has the form of its column.
std::optional<Cells> cells_of(std::string_view rest, const std::vector<std::string>& columns) {
  Cells cells;
  for (const std::string& column : columns) {
    if (column == "S-DeviceName") {
      cells[column] = take_device_name(rest);
      continue;
    }
    rest = trimmed(rest);
    const bool is_name = column == "S-KerName" || column == "S-Sched";
    if (column == "S-Sched" && (rest.starts_with('-') || (!rest.empty() && is_digit(rest.front())))) continue;
    const bool is_list = rest.starts_with('[') && contains(rest, "]");
    const std::string_view cell = take(rest, is_name && &column == &columns.back() ? rest.size()
                                             : is_list                             ? rest.find(']') + 1
                                                       : rest.find_first_of(" \t"));
    const bool is_figure = is_list || parse_number(cell) || cell == "-" || contains_any(cell, {"inf", "nan"});
    if (!is_name && !is_figure) return std::nullopt;
    cells[column] = is_list ? cell.substr(1, cell.size() - 2) : cell;
  }
  return trimmed(rest).empty() ? std::optional(std::move(cells)) : std::nullopt;
}

class ProfTableReader final : public LineReader {
 public:
  explicit ProfTableReader(Imported& file) : file_(file) {}

  void read(std::string_view line, bool /*is_whole*/) override {
    if (const std::size_t start = line.find("Fus#");
        start != std::string_view::npos && contains(line, "NSegs")) {
      const std::vector<std::string_view> words = split_words(line.substr(start));
      columns_.assign(words.begin(), words.end());
      return;
    }
    if (columns_.empty()) return;
    if (auto cells = cells_of(line, columns_)) return add_row(*cells);
    const std::vector<std::string_view> words = split_words(line);
    const auto is_count = [](std::string_view word) {
      return word == "-" || std::ranges::all_of(word, is_digit);
    };
    if (!words.empty() && is_count(words[0]) && (words.size() == 1 || is_count(words[1]))) ++damaged_;
  }

  void finish() override {
    std::erase_if(scopes_, [](const HostScope& scope) { return scope.count == 0; });
    if (scopes_.empty() && !has_kernels_ && damaged_ == 0) return;  // The titles alone may occur anywhere.
    file_.add_format("NVFUSER_PROF table");
    file_.add_damage(damaged_, "Some rows are incomplete, and are left out");
    if (!scopes_.empty())
      file_.run.host_profiles.push_back(
          {.name = file_.name, .provider = std::string(kNvfuser), .scopes = scopes_});
    if (!has_kernels_) return;
    KernelProfile& profile = launches_.finish(file_, file_.name);
    profile.provider = kNvfuser;
    // Launches whose GB/s differ would each have a row, so it comes from the sums.
    for (std::size_t row = 0; row < profile.kernels.size(); ++row) {
      KernelTotal& total = profile.kernels[row];
      const Rates& rates = rates_[row];
      if (rates.count != total.count) continue;
      total.gb_per_s = rates.gb_per_s / static_cast<double>(rates.count);
      total.peak_percent = rates.peak_percent / static_cast<double>(rates.count);
    }
    if (!device_.empty()) file_.note_devices({device_});
  }

 private:
  struct Rates {
    std::int64_t count = 0;
    double gb_per_s = 0;
    double peak_percent = 0;
  };

  void add_row(Cells& cells) {
    const auto number = [&](const char* column) { return parse_number(cells[column]); };
    if (const auto host_ms = number("HstTm(ms)")) {
      const double compile_ms = number("CmpTm(ms)").value_or(0);
      const auto add = [&](std::size_t scope, double ms) {
        ++scopes_[scope].count;
        scopes_[scope].total_ns += ms * 1e6;
      };
      add(compile_ms > 0 ? 0 : 2, *host_ms);
      if (compile_ms > 0) add(1, compile_ms);
    }
    const auto kernel_ms = number("S-KerTm(ms)");
    if (!kernel_ms || cells["S-KerName"].empty()) return;
    const std::vector<std::string_view> shared = split(cells["S-Smem[Dyn,Stat]"], ',');
    KernelTotal total{.kernel = {cells["S-KerName"], "kernel", cells["S-Grid"], cells["S-Block"],
                                 as_integer(number("S-Regs")),
                                 as_integer(parse_number(shared.front()).value_or(0) +
                                            parse_number(trimmed(shared.back())).value_or(0))},
                      .note = "nvFuser counts whole storages, and rounds times to a microsecond"};
    total.kernel.segment = cells[cells.contains("Seg#") ? "Seg#" : "S-Seg#"];
    total.kernel.traffic = traffic_of_bytes(
        1e6 * (number("S-In(MB)").value_or(0) + number("S-Out(MB)").value_or(0)), "nvFuser's count");
    const std::size_t row = launches_.row_for(total);
    launches_.add(row, *kernel_ms * 1e6);
    const auto percent = number(cells.contains("S-%PeakBw") ? "S-%PeakBw" : "S-%PkBw");
    if (const auto rate = number("S-EffBw(GB/s)"); rate && percent) {
      rates_[row] = {rates_[row].count + 1, rates_[row].gb_per_s + *rate,
                     rates_[row].peak_percent + *percent};
    }
    if (device_.empty()) device_ = cells["S-DeviceName"];
    has_kernels_ = true;
  }

  Imported& file_;
  std::vector<std::string> columns_;
  LaunchTable launches_;
  std::map<std::size_t, Rates> rates_;
  std::vector<HostScope> scopes_{
      {"executions that compiled"}, {"compile", 0}, {"executions that did not compile"}};
  std::string device_;
  std::int64_t damaged_ = 0;
  bool has_kernels_ = false;
};

}  // namespace

std::unique_ptr<LineReader> make_prof_table_reader(Imported& file) {
  return std::make_unique<ProfTableReader>(file);
}

}  // namespace fusescope
