#pragma once

#include <credence/distributions/distribution.h>

#include <map>

namespace torch::nn {
class Module;
}

namespace credence {

/// What layers need to know about one trip through a model, and what they report back. It belongs to the thread, so
/// it reaches layers inside any container, and nothing is left on a layer between calls.
class Pass {
 public:
  enum class Purpose : uint8_t { kForward, kBuild, kLoss, kPredict };

  struct RowTerm {
    const torch::nn::Module* layer;
    Tensor value;  ///< [rows]
  };
  struct Observation {
    Distribution output;
    std::function<Tensor(const Tensor& targets)> expected_log_prob;
  };

  /// It is the current pass until it is destroyed.
  explicit Pass(Purpose purpose, Generator generator = {});
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();

  /// Outside any other, a pass of purpose kForward that keeps nothing.
  static Pass& current();

  [[nodiscard]] bool is_loss() const { return purpose == Purpose::kLoss; }

  /// Reports a KL divergence for each row, unscaled. Further dimensions are summed.
  void add_row_kl(const torch::nn::Module& layer, const Tensor& kl);
  /// If `output` turns out to be the model's, the loss uses this in place of its log_prob().
  void observe(Distribution output, std::function<Tensor(const Tensor&)> expected_log_prob);
  /// What `make` gave the first time that this owner asked in this pass, so that a shared layer draws once.
  Tensor once(const void* owner, const std::function<Tensor()>& make);
  /// One draw. Refused if a gradient would be lost.
  [[nodiscard]] Tensor sample(const Distribution& distribution);
  /// One draw with its density. In a loss, the next sample() of this same distribution gives that draw again.
  [[nodiscard]] Draw sample_ahead(const Distribution& distribution);

  Purpose purpose;
  Generator generator;
  /// The input is this many copies of the rows, one after another, each for its own Monte Carlo sample.
  int64_t copies = 1;
  /// For a loss: the place of each row in the training data, if known.
  Tensor rows;
  /// While building the layers that make the model's output: the targets of these rows, and of all rows as given.
  Tensor targets;
  Tensor all_targets;

  std::vector<RowTerm> row_terms;
  std::optional<Observation> observation;
  /// Whether some layer used once(), which ties a draw to all the rows of a copy.
  [[nodiscard]] bool shares_draws_between_rows() const { return !drawn_.empty(); }

 private:
  std::map<const void*, Tensor> drawn_;
  std::optional<std::pair<Distribution, Tensor>> ahead_;
  Pass* previous_;
};

}  // namespace credence
