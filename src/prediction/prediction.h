#pragma once

#include "core/batcher.h"
#include "model/purity.h"
#include "prediction/predictor.h"

namespace credence {

enum class Asked : uint8_t { kHead, kHeads, kFunction, kMeanAndVariance, kMoments, kLogProb };

/// One call of predict, with checked options and data.
struct Question {
  Asked asked;
  const Model& model;
  TensorGroup data;  ///< the inputs, and then any targets
  size_t inputs;
  const PredictOptions& options;
};

/// Answers one kind of question about a model as it is now, for any number of rows and any seed. The caller keeps the
/// model in evaluation mode, and turns gradients off.
class Prediction {
 public:
  explicit Prediction(const Question& question);

  /// Whether any change to the model would show, so that this may be kept for later calls. It then does not own the
  /// model's root, which can own it.
  [[nodiscard]] bool is_worth_keeping() const { return is_worth_keeping_; }
  [[nodiscard]] bool answers(const Question& question) const;
  /// Whether the model differs in more than the values in its tensors.
  [[nodiscard]] bool is_stale() const;
  [[nodiscard]] int64_t bytes() const { return batcher_.bytes(); }

  TensorGroup tensors(const Question& question);
  /// The mixtures over the draws, if distributions were asked for.
  std::vector<Distribution> distributions(const Question& question);

 private:
  /// A tensor but for its values.
  struct Form {
    Shape sizes;
    caffe2::TypeMeta dtype;
    at::Device device;

    Form(const Tensor& tensor, size_t from_dim);
    [[nodiscard]] bool fits(const Tensor& tensor, size_t from_dim) const;
  };
  struct Weight {
    Tensor tensor;
    Form form;
    const void* data;
  };

  [[nodiscard]] bool gives_distributions() const { return asked_ <= Asked::kFunction; }
  [[nodiscard]] int64_t row_axis() const { return gives_distributions() && predictor_.is_random() ? 1 : 0; }
  [[nodiscard]] TensorGroup inputs_in(const TensorGroup& data) const;
  std::vector<Distribution> components(const TensorGroup& data);
  TensorGroup log_prob(const TensorGroup& data);
  TensorGroup compute(const TensorGroup& data);
  /// Runs the first row eagerly, to learn what the results are like.
  void try_first_row(const TensorGroup& data);
  [[nodiscard]] TensorGroup allocate(int64_t rows, int64_t max_bytes) const;

  Asked asked_;
  Model model_;
  size_t inputs_;
  int64_t samples_;
  std::optional<int64_t> given_head_;
  int threads_;
  std::vector<Form> rows_;  // of the data
  Predictor predictor_;
  std::optional<size_t> head_;  // none for all
  std::optional<Purity> purity_;
  std::vector<Weight> weights_;
  bool is_worth_keeping_ = false;
  Batcher batcher_;

  TensorGroup first_row_;               // its results
  std::vector<Distribution> patterns_;  // and its distributions, into which those of all rows are put
  bool knows_results_ = false;          // whether those two will do for later calls
};

}  // namespace credence
