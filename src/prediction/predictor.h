#pragma once

#include <credence/core/random.h>
#include <credence/core/scalar_random.h>
#include <credence/prediction/predict.h>

namespace credence {

class SeriesLayer;

/// A model's predictive distribution as a function of the input alone: its random draws are fixed, and shared by all
/// rows. The caller keeps the model in evaluation mode. No size of the input enters a TorchScript trace.
class Predictor {
 public:
  /// Learns from `example`, a few rows, where the model is random.
  Predictor(Model model, const TensorGroup& example, int64_t samples, std::optional<uint64_t> seed,
            bool is_pathwise = false);

  /// The number of draws; 1 if nothing is random.
  [[nodiscard]] int64_t samples() const { return samples_; }
  [[nodiscard]] bool is_random() const { return first_random_leaf_.has_value(); }
  [[nodiscard]] bool has_epistemic_draws() const { return has_epistemic_draws_; }
  [[nodiscard]] bool has_aleatoric_draws() const { return has_aleatoric_draws_; }
  /// Whether the model gives one distribution for all rows.
  [[nodiscard]] bool is_density() const { return is_density_; }
  /// Whether the rows are the steps that follow a time series, so that they must be run together.
  [[nodiscard]] bool is_series() const { return series_ != nullptr; }
  /// Whether some draw, such as of weights, belongs to all rows together.
  [[nodiscard]] bool shares_draws_between_rows() const { return shares_draws_; }
  /// Whether some draw, such as a gamma's, does not start from normal or uniform noise, and so cannot be fixed.
  [[nodiscard]] bool has_fresh_draws() const { return fresh_generator_.has_value(); }
  /// The index of the head that is meant.
  [[nodiscard]] size_t head(std::string_view caller, std::optional<int64_t> given) const;

  /// Puts the draws of another seed in the same tensors, so that a recording follows. Without a seed, one is drawn.
  void reseed(std::optional<uint64_t> seed);
  /// Starts the fresh draws again from the seed. Until this is called, they come from the global generator.
  void restart_fresh_draws();

  /// Each head as the model gives it, for every draw and row: batch shapes start with samples times rows. With
  /// `other_weights`, each draw of the aleatoric noise meets another of the epistemic.
  std::vector<Distribution> run(const TensorGroup& x, bool other_weights = false);
  /// Such a head with each row as one event. For a random model its batch shape is [samples, rows].
  [[nodiscard]] Distribution by_draw(const Distribution& head) const;
  /// The mixture over the draws of that.
  [[nodiscard]] Distribution mix(const Distribution& by_draw) const;
  /// log p(y) of each row from the joint log density of each draw and row, flattened.
  [[nodiscard]] Tensor mix_log_prob(const Tensor& each) const;

 private:
  std::vector<Distribution> trip(const TensorGroup& x, const std::function<void(size_t, Activation&)>& before) const;

  Model model_;
  const SeriesLayer* series_;
  std::optional<uint64_t> seed_;
  ScalarRandom random_{0};
  // [samples, 1, ...], in the order in which the model asks for them
  std::vector<std::pair<NoiseSource::Kind, Tensor>> draws_;
  Generator fresh_generator_;
  std::optional<size_t> first_random_leaf_;
  int64_t samples_ = 1;
  size_t heads_ = 0;
  bool is_pathwise_;
  bool seeds_fresh_draws_ = false;
  bool is_density_ = false;
  bool shares_draws_ = false;
  bool has_epistemic_draws_ = false;
  bool has_aleatoric_draws_ = false;
};

/// The distribution of the noise-free function behind a head.
Distribution function_of(const Distribution& head);

/// Refuses bad options, bad data and a model that is not built.
void check_prediction(std::string_view caller, const Model& model, const TensorGroup& x, const PredictOptions& options,
                      const TensorGroup& y = {});

/// The rows that go through the model at once.
int64_t batch_size_for(const PredictOptions& options, int64_t samples, at::Device device = at::kCPU);

}  // namespace credence
