#include <credence/core/error.h>
#include <credence/save/checkpoint.h>

#include <chrono>

#include "save/architecture.h"
#include "save/weights.h"

namespace credence::callbacks {
namespace {

class CheckpointFile final : public SnapshotStore {
 public:
  CheckpointFile(std::filesystem::path path, const CheckpointOptions& options)
      : path_(std::move(path)),
        steps_(options.steps()),
        seconds_(steps_ ? options.seconds() : options.seconds().value_or(60)) {}

  [[nodiscard]] std::string name() const override { return path_.string(); }

  Snapshot read() override {
    Snapshot snapshot;
    first_settings_.clear();
    saving::with_context(fmt::format("fit: cannot resume from {}", name()), [&] {
      if (!std::filesystem::exists(path_)) return;
      // The fit needs as much memory as the file holds in any case.
      const saving::Archive file = saving::read_safetensors(path_, std::numeric_limits<int64_t>::max());
      require(file.metadata.contains(kVersionKey), "it holds no state of a fit; name another file for the checkpoint");
      require(file.text(kVersionKey) == kVersion, "its state has version {}, and this library reads version {}",
              file.text(kVersionKey), kVersion);
      first_settings_ = file.text(kFirstSettingsKey);
      last_settings_ = file.text(kLastSettingsKey);
      for (const auto& [key, tensor] : file.tensors) {
        if (key.starts_with("constants/")) continue;  // these are the architecture's
        snapshot[key.starts_with(kState) ? key.substr(kState.size()) : std::string(kModel) + key] = tensor;
      }
    });
    last_ = Clock::now();
    return snapshot;
  }

  /// The same tensors mean something else under other options, and a finished fit would not even take a step.
  void start(const FitState& state) {
    if (state.rank != 0) return;
    const std::string settings = saving::settings_of(*state.model);
    if (!state.is_resumed) first_settings_ = settings;
    if (settings == first_settings_ || settings == last_settings_) return;  // a callback may have changed them
    Snapshot there;
    FitArchive::saving(there).expect("the model", first_settings_);
    saving::with_context(fmt::format("fit: cannot resume from {} (to start afresh, remove it or name another)", name()),
                         [&] { FitArchive::restoring(there).expect("the model", settings); });
  }

  bool is_due(int64_t steps) override {
    return (steps_ && steps >= *steps_) ||
           (seconds_ && Clock::now() - last_ >= std::chrono::duration<double>(*seconds_));
  }

  void write(const Model& model, const Snapshot& snapshot) override {
    saving::with_context(fmt::format("fit: cannot write the checkpoint {}", name()), [&] {
      saving::Archive file = saving::archive_of(*model);
      file.metadata[kVersionKey] = kVersion;
      file.metadata[kFirstSettingsKey] = first_settings_;
      file.metadata[kLastSettingsKey] = saving::settings_of(*model);
      for (const auto& [key, tensor] : snapshot) {
        if (!key.starts_with(kModel) || !file.tensors.contains(key.substr(kModel.size())))
          file.tensors.emplace(std::string(kState) + key, tensor);
      }
      saving::write_safetensors(file, path_);
    });
    last_ = Clock::now();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr const char* kVersionKey = "credence.checkpoint";
  static constexpr const char* kVersion = "2";
  static constexpr const char* kFirstSettingsKey = "credence.first_settings";
  static constexpr const char* kLastSettingsKey = "credence.last_settings";
  static constexpr std::string_view kModel = "model/";     // in a snapshot
  static constexpr std::string_view kState = "training/";  // in the file, for all the rest

  std::filesystem::path path_;
  std::optional<int64_t> steps_;
  std::optional<double> seconds_;
  Clock::time_point last_;
  std::string first_settings_;  // of the model before step 1
  std::string last_settings_;   // and in the file that was read
};

}  // namespace

Callback checkpoint(std::filesystem::path path, const CheckpointOptions& options) {
  require(!path.empty(), "checkpoint: path is empty");
  require(options.steps().value_or(1) > 0, "checkpoint: steps is {}; it must be positive", options.steps().value_or(1));
  require(options.seconds().value_or(1) > 0, "checkpoint: seconds is {}; it must be positive",
          options.seconds().value_or(1));
  const auto file = std::make_shared<CheckpointFile>(std::move(path), options);
  return {.on_start = [file](FitState& state) { file->start(state); }, .store = file};
}

}  // namespace credence::callbacks
