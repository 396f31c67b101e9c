#pragma once

#include <credence/layers/annotation.h>

#include <map>

namespace credence {

class SequentialImpl;

/// What layers need to know about one trip through a model, and what they report back. It belongs to the thread, so
/// it reaches layers inside any container, and nothing is left on a layer between calls.
class Pass {
 public:
  enum class Purpose : uint8_t { kForward, kBuild, kLoss, kPredict };

  struct RowTerm {
    const torch::nn::Module* layer;
    Tensor value;       ///< [rows]
    bool is_log_ratio;  ///< log q - log p at the draw that went on through the model, and not its expectation
  };

  /// It is the current pass until it is destroyed.
  explicit Pass(Purpose purpose, Generator generator = {});
  Pass(const Pass&) = delete;
  Pass& operator=(const Pass&) = delete;
  ~Pass();

  /// Outside any other, a pass of purpose kForward that keeps nothing.
  static Pass& current();

  [[nodiscard]] bool is_loss() const { return purpose == Purpose::kLoss; }
  /// Whether only each row's own marginal matters, so that a layer may give every row its own noise.
  [[nodiscard]] bool allows_noise_by_row() const { return is_loss() && repeats == 1; }

  /// Reports a KL divergence for each row, unscaled. Further dimensions are summed.
  void add_row_kl(const torch::nn::Module& layer, const Tensor& kl);
  /// Reports KL(q || prior) for each row: by its formula, or at the draw that the next sample(q) gives. The last
  /// `loose` batch dimensions of q belong to the prior's event.
  void add_row_kl(const torch::nn::Module& layer, const Distribution& q, const Distribution& prior, int64_t loose = 0);
  /// What `make` gave the first time that this owner asked in this pass, so that a shared layer draws once. It is for
  /// draws that all the rows of a copy share, such as weights, with `copies` as their first size.
  Tensor once(const void* owner, const std::function<Tensor()>& make);
  /// One draw. Refused if a gradient would be lost.
  [[nodiscard]] Tensor sample(const Distribution& distribution);
  /// One draw with its density. In a loss, the next sample() of this same distribution gives that draw again.
  [[nodiscard]] Draw sample_ahead(const Distribution& distribution);

  Purpose purpose;
  Generator generator;
  /// The input's first dimension is [copies, repeats, rows], flattened. Each copy has its own draw of the weights and
  /// of each GP's function. The repeats of a row are its importance samples, and must share those draws.
  int64_t copies = 1;
  int64_t repeats = 1;
  /// Whether each copy is to be one whole function: a GP then gives that function's values, with no variance.
  bool is_pathwise = false;
  /// For a loss: the place of each row in the training data, if known.
  Tensor rows;
  /// For a loss or a build: the model's targets at each row, for an encoder to read.
  std::vector<Tensor> observed;
  /// While building the layers that make an output: roughly what the present layer should give at these rows.
  Tensor targets;
  /// While building: whether the present layer makes an output, or feeds its likelihood.
  bool is_at_output = false;
  /// While building: all rows of the targets, for a layer that gives them, and of the input, for the first layer.
  Tensor all_targets;
  Tensor all_inputs;
  /// While building: the model's inputs at these rows.
  std::vector<Tensor> inputs;
  /// While building: what each Sequential's forward() calls, to have those members set for its layers.
  std::function<Distribution(const SequentialImpl&, const Tensor&)> runner;

  /// While building a model that calls its last layers outside a Sequential: what each of them should give.
  struct Wanted {
    Tensor targets;
    Tensor all_targets;
  };
  std::map<const torch::nn::Module*, Wanted> wanted_of;
  /// While the result lives, the members above are set for this layer, even if no Sequential holds it.
  [[nodiscard]] std::shared_ptr<void> enter(const torch::nn::Module& layer);

  std::vector<RowTerm> row_terms;
  /// Whether some layer used once(), which ties a draw to all the rows of a copy.
  [[nodiscard]] bool shares_draws_between_rows() const { return !drawn_.empty(); }
  /// Whether the draw that is being made stands for doubt about the model, and not for noise in the data.
  [[nodiscard]] bool is_drawing_epistemic() const { return is_drawing_epistemic_; }
  /// Whether some sample_ahead() was not followed by its sample().
  [[nodiscard]] bool has_unused_draw() const { return !ahead_.empty(); }

 private:
  Tensor draw_as(bool is_epistemic, const std::function<Tensor()>& make);

  std::map<const void*, Tensor> drawn_;
  std::map<const Family*, std::pair<Distribution, Draw>> ahead_;
  bool is_drawing_epistemic_ = false;
  Pass* previous_;
};

}  // namespace credence
