#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> gp_models() {
  using namespace layers;
  static constexpr auto kSmall = [](int64_t outputs) { return GPOptions(outputs).inducing(5); };
  return {
      {"SeparateGPs",
       [] {
         return Sequential(
             GP(kSmall(2).kernels({kernels::Matern32(), kernels::SquaredExponential()}).separate_inducing(true)),
             GaussianLikelihood());
       }},
      {"OneCallDeepGP", [] { return deep_gp(DeepGPOptions().inducing(5).outputs(2).train_means(true)); },
       ModelRow::kReal, true},
      {"UnwhitenedGP", [] { return Sequential(GP(kSmall(2).whiten(false)), GaussianLikelihood()); }},
      {"MixedDiagonalGP",
       [] {
         return Sequential(GP(kSmall(2).latents(3).separate_kernels(true).diagonal(true).whiten(false)), Dense(2),
                           GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"JointDrawsDeepGP",
       [] {
         return Sequential(GP(kSmall(3).latents(2).full_covariance(true).mean(means::Identity())),
                           GP(kSmall(2).diagonal(true)), GaussianLikelihood());
       },
       ModelRow::kReal, true},
  };
}

}  // namespace credence::test
