#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> likelihood_models() {
  using namespace layers;
  static constexpr auto kLatent = [](int64_t outputs) { return GP(GPOptions(outputs).inducing(6)); };
  constexpr auto kReal = ModelRow::kReal;
  const auto counts = [](const Tensor& y) { return (3 * y.exp()).floor(); };
  const auto labels = [](const Tensor& y) { return (1.5 * y + 1.5).floor().clamp(0, 2); };
  return {
      {"CorrelatedIntoGaussian",
       [] {
         return Sequential(Dense(5), MultivariateNormalTriL(2),
                           GaussianLikelihood(GaussianLikelihoodOptions().per_output(true)));
       }},
      {"Heteroscedastic", [] { return Sequential(kLatent(4), HeteroscedasticLikelihood()); }},
      {"MixedHeteroscedastic",
       [] { return Sequential(GP(GPOptions(4).inducing(6).latents(2)), HeteroscedasticLikelihood()); }, kReal, true},
      {"StudentT", [] { return Sequential(kLatent(2), StudentTLikelihood()); }},
      {"Probit", [] { return Sequential(kLatent(2), BernoulliLikelihood()); }, ModelRow::kBinary},
      {"DeepLogit", [] { return Sequential(kLatent(2), kLatent(2), BernoulliLikelihood(Link::kLogit)); },
       ModelRow::kBinary, true},
      {"Softmax", [] { return Sequential(kLatent(3), SoftmaxLikelihood()); }, kReal, true,
       [](const Tensor& y) { return (y > 0).sum(1, /*keepdim=*/true); }},
      {"Poisson", [] { return Sequential(kLatent(2), PoissonLikelihood()); }, kReal, false, counts},
      {"Gamma", [] { return Sequential(kLatent(2), GammaLikelihood()); }, kReal, false,
       [](const Tensor& y) { return y.exp(); }},
      {"Beta", [] { return Sequential(kLatent(2), BetaLikelihood()); }, kReal, false,
       [](const Tensor& y) { return y.sigmoid(); }},
      {"Ordinal", [] { return Sequential(kLatent(2), OrdinalLikelihood(3)); }, kReal, false, labels},
      {"Quadrature",
       [] {
         return Sequential(kLatent(2),
                           QuadratureLikelihood(pure([](const Tensor& f) { return dist::Logistic(f, 0.2); })));
       }},
  };
}

}  // namespace credence::test
