#pragma once

#include <credence/layers/sequential.h>

namespace credence {

/// A model's predictive distribution as a function of the input alone: its random draws are fixed, and shared by all
/// rows. The caller keeps the model in evaluation mode. No size of the input enters a TorchScript trace.
class Predictor {
 public:
  /// Learns from `example`, a few rows, where the model is random.
  Predictor(Sequential model, const Tensor& example, int64_t samples, std::optional<uint64_t> seed);

  /// The number of draws; 1 if nothing is random.
  [[nodiscard]] int64_t samples() const { return samples_; }
  [[nodiscard]] bool is_random() const { return first_random_leaf_.has_value(); }
  /// Whether the model gives one distribution for all rows.
  [[nodiscard]] bool is_density() const { return is_density_; }
  /// Whether some draw, such as of weights, belongs to all rows together.
  [[nodiscard]] bool shares_draws_between_rows() const { return shares_draws_; }

  /// The last layer's output. For a random model its batch shape starts with [samples, rows], otherwise with [rows].
  Distribution components(const Tensor& x);
  /// The mixture of such components.
  [[nodiscard]] Distribution mix(const Distribution& components) const;

 private:
  Sequential model_;
  Generator generator_;
  std::vector<Tensor> draws_;  // [samples, 1, ...], in the order in which the model asks for them
  std::optional<size_t> first_random_leaf_;
  int64_t samples_ = 1;
  bool is_density_ = false;
  bool shares_draws_ = false;
};

/// Refuses a model in which some layer has no values yet.
void require_built(std::string_view caller, const Sequential& model);

/// The tensors that map_batch() visits, in its order.
std::vector<Tensor> batch_tensors(const Distribution& distribution);

}  // namespace credence
