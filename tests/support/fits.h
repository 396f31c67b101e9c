#pragma once

#include <credence/save/checkpoint.h>
#include <unistd.h>

#include <fstream>

#include "support/models.h"

namespace credence::test {

/// A folder that is removed with it.
struct ScratchFolder {
  ScratchFolder() {
    std::string pattern = (std::filesystem::temp_directory_path() / "credence_XXXXXX").string();
    path = mkdtemp(pattern.data());
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

inline std::string contents_of(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline Callback interrupt_after(int64_t steps) {
  return {.after_step = [steps](FitState& state) { state.interrupt = state.history.steps == steps; }};
}

/// Ends the fit without a last checkpoint, as a kill would.
inline Callback crash_after(int64_t steps) {
  return {.after_step = [steps](FitState& state) {
    if (state.history.steps == steps) throw std::runtime_error("crash");
  }};
}

/// Every parameter and buffer, and every series of the History, in one vector.
inline Tensor outcome_of(const torch::nn::Module& model, const History& history) {
  std::vector<Tensor> all;
  for (const auto& tensors : {model.parameters(), model.buffers()}) {
    for (const Tensor& tensor : tensors) all.push_back(tensor.detach().flatten().to(at::kDouble));
  }
  std::vector<double> numbers = {static_cast<double>(history.steps),
                                 static_cast<double>(history.restored_epoch.value_or(-1))};
  const auto add = [&](const std::vector<double>& series) {
    numbers.insert(numbers.end(), series.begin(), series.end());
  };
  for (const auto* series : {&history.loss, &history.nll, &history.negative_elbo, &history.validation_loss})
    add(*series);
  for (const auto* terms : {&history.kl, &history.priors}) {
    for (const auto& [name, series] : *terms) add(series);
  }
  for (const Evaluation& scores : history.validation) {
    for (const auto& [name, value] : scores.figures()) numbers.push_back(value);
  }
  all.push_back(at::tensor(numbers, at::kDouble));
  if (history.validation_rows.defined()) all.push_back(history.validation_rows.to(at::kDouble));
  return at::cat(all);
}

}  // namespace credence::test
