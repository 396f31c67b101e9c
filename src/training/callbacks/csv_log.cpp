#include <credence/core/error.h>
#include <credence/training/callbacks.h>

#include <fstream>
#include <iomanip>
#include <ranges>

namespace credence::callbacks {
namespace {

using Cells = std::vector<std::pair<std::string, double>>;

/// Each name starts with a word of ours, so that a spreadsheet cannot take a module's name for a formula.
Cells cells_of(const FitState& state) {
  const History& history = state.history;
  Cells cells = {{"epoch", static_cast<double>(state.epoch)},
                 {"loss", history.loss.back()},
                 {"nll", history.nll.back()},
                 {"negative_elbo", history.negative_elbo.back()}};
  for (const auto& [name, series] : history.kl) cells.emplace_back("kl " + name, series.back());
  for (const auto& [name, series] : history.priors) cells.emplace_back("prior " + name, series.back());
  if (!history.validation.empty()) {
    cells.emplace_back("validation_loss", history.validation_loss.back());
    for (const auto& [name, value] : history.validation.back().figures())
      cells.emplace_back("validation_" + name, value);
  }
  cells.emplace_back("learning_rate", state.optimizer.param_groups().front().options().get_lr());
  cells.emplace_back("kl_weight", state.kl_weight);
  cells.emplace_back("seconds", history.seconds);
  return cells;
}

class Log {
 public:
  Log(std::filesystem::path path, bool append) : path_(std::move(path)), append_(append) {}

  void open(bool is_continued = false) {
    columns_.clear();
    earlier_header_.clear();
    const bool appends = append_ || is_continued;
    if (std::ifstream earlier(path_); appends) std::getline(earlier, earlier_header_);
    file_ = std::ofstream(path_, appends ? std::ios::app : std::ios::trunc);
    require(file_.is_open(), "csv_log: cannot write {}", path_.string());
  }

  /// Lines after the checkpoint's would come twice, so they are cut off. A file that is not the same starts afresh.
  void keep(const FitState& state, const FitArchive& archive) {
    archive.expect("the callback", "the state of csv_log");
    if (state.rank != 0) return;
    std::error_code no_file;
    const auto size = static_cast<int64_t>(std::filesystem::file_size(path_, no_file));  // -1 if there is none
    int64_t saved_size = size;
    std::string saved_name = path_.filename().string();
    archive.keep("bytes", saved_size);
    archive.keep("name", saved_name);
    const bool is_same = saved_name == path_.filename().string() && saved_size >= 0 && saved_size <= size;
    if (archive.is_restoring()) {
      if (is_same) std::filesystem::resize_file(path_, saved_size);
      open(is_same);
    }
    if (is_same) archive.keep("columns", columns_);
  }

  void write(const Cells& cells) {
    if (columns_.empty()) write_header(cells);
    // A term that a callback adds later has no column, and one that it removes leaves its cell empty.
    std::vector<std::string> line;
    for (const std::string& name : columns_) {
      const auto cell = std::ranges::find(cells, name, &Cells::value_type::first);
      line.push_back(cell == cells.end() ? "" : fmt::format("{}", cell->second));
    }
    file_ << fmt::format("{}\n", fmt::join(line, ",")) << std::flush;
    if (!file_) throw std::runtime_error("csv_log: cannot write " + path_.string());
  }

  void close() { file_.close(); }

 private:
  void write_header(const Cells& cells) {
    std::ostringstream header;
    for (const std::string& name : std::views::keys(cells)) {
      header << (columns_.empty() ? "" : ",") << std::quoted(name, '"', '"');
      columns_.push_back(name);
    }
    if (earlier_header_.empty()) file_ << header.str() << '\n';
    require(earlier_header_.empty() || earlier_header_ == header.str(),
            "csv_log: {} has the columns {}; to append, they must be {}", path_.string(), earlier_header_,
            header.str());
  }

  std::filesystem::path path_;
  bool append_;
  std::ofstream file_;
  std::string earlier_header_;
  std::vector<std::string> columns_;
};

}  // namespace

Callback csv_log(std::filesystem::path path, bool append) {
  const auto log = std::make_shared<Log>(std::move(path), append);
  return {.on_start =
              [log](FitState& state) {
                if (state.rank == 0 && !state.is_resumed) log->open();
              },
          .on_epoch_end =
              [log](EpochEnd& end) {
                if (end.rank == 0) log->write(cells_of(end));
              },
          .on_finish = [log](FitState&) { log->close(); },
          .may_change_model = false,
          .keep_state = [log](FitState& state, const FitArchive& archive) { log->keep(state, archive); }};
}

}  // namespace credence::callbacks
