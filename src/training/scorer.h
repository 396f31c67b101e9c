#pragma once

#include <credence/training/compile.h>

#include "prediction/predictor.h"
#include "training/head_scores.h"

namespace credence {

/// Scores a model on fixed data, with the same draws each time, and replays that once it has run a few batches.
class Scorer : CompiledBase {
 public:
  Scorer(std::string caller, Model model, Batches data, const PredictOptions& options);

  Evaluation run(bool checks_data = false);
  /// Refuses now what run() would.
  void check() { run(/*checks_data=*/true); }
  /// After the model's options have changed.
  void restart();
  /// Since the last restart. The first few run eagerly, so a resumed fit needs the count to round alike.
  int64_t& batches_scored() { return calls_; }

 private:
  void prepare(const Batch& example);
  /// The total weight, then weighted sums over the rows: of the log density, of the ELBO, and each head's own.
  Tensor sums(const Batch& given);
  Tensor sums_quickly(const Batch& batch);
  [[nodiscard]] Evaluation figures(const Tensor& sums) const;

  std::string caller_;
  Model model_;
  Batches data_;
  PredictOptions options_;
  uint64_t seed_;
  Generator generator_;
  std::optional<Predictor> predictor_;
  std::vector<HeadScores> heads_;
  bool has_encoder_ = false;
  bool may_replay_ = false;
  int64_t repeats_ = 1;  // importance samples in the ELBO
  int64_t calls_ = 0;
};

}  // namespace credence
