#include <credence/core/error.h>
#include <credence/save/checkpoint.h>

#include <chrono>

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
    saving::with_context(fmt::format("fit: cannot resume from {}", name()), [&] {
      if (!std::filesystem::exists(path_)) return;
      // The fit needs as much memory as the file holds in any case.
      const saving::Archive file = saving::read_safetensors(path_, std::numeric_limits<int64_t>::max());
      require(file.metadata.contains(kVersionKey), "it holds no state of a fit; name another file for the checkpoint");
      require(file.text(kVersionKey) == kVersion, "its state has version {}, and this library reads version {}",
              file.text(kVersionKey), kVersion);
      for (const auto& [key, tensor] : file.tensors) {
        if (key.starts_with("constants/")) continue;  // these are the architecture's
        snapshot[key.starts_with(kState) ? key.substr(kState.size()) : std::string(kModel) + key] = tensor;
      }
    });
    last_ = Clock::now();
    return snapshot;
  }

  bool is_due(int64_t steps) override {
    return (steps_ && steps >= *steps_) ||
           (seconds_ && Clock::now() - last_ >= std::chrono::duration<double>(*seconds_));
  }

  void write(const Model& model, const Snapshot& snapshot) override {
    saving::with_context(fmt::format("fit: cannot write the checkpoint {}", name()), [&] {
      saving::Archive file = saving::archive_of(*model);
      file.metadata[kVersionKey] = kVersion;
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
  static constexpr const char* kVersion = "1";
  static constexpr std::string_view kModel = "model/";     // in a snapshot
  static constexpr std::string_view kState = "training/";  // in the file, for all the rest

  std::filesystem::path path_;
  std::optional<int64_t> steps_;
  std::optional<double> seconds_;
  Clock::time_point last_;
};

}  // namespace

Callback checkpoint(std::filesystem::path path, const CheckpointOptions& options) {
  require(!path.empty(), "checkpoint: path is empty");
  require(options.steps().value_or(1) > 0, "checkpoint: steps is {}; it must be positive", options.steps().value_or(1));
  require(options.seconds().value_or(1) > 0, "checkpoint: seconds is {}; it must be positive",
          options.seconds().value_or(1));
  return {.store = std::make_shared<CheckpointFile>(std::move(path), options)};
}

}  // namespace credence::callbacks
