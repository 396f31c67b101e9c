#include "joint/terms_at.h"

#include <ATen/ATen.h>

namespace credence {

LogTerms terms_at(const Posterior& posterior, const Tensor& points, int64_t threads) {
  constexpr int64_t kLeastToReplay = 32;
  const int64_t count = points.size(0);
  LogTerms terms{at::empty({count}, at::kDouble), at::empty({count}, at::kDouble)};
  for (Replay replay = count >= kLeastToReplay ? Replay::kYes : Replay::kNo;; replay = Replay::kNo) {
    Evaluator evaluator(posterior, {.gradient = false, .tempering = true, .threads = threads}, replay);
    evaluator.evaluate_many(numbers_in(points),
                            {.log_prior = numbers_in(terms.prior), .log_likelihood = numbers_in(terms.likelihood)});
    const auto matches = [&](int64_t index) { return evaluator.verify(numbers_in(points[index])); };
    if (replay == Replay::kNo || (matches(count / 2) && matches(count - 1))) return terms;
  }
}

}  // namespace credence
