#include "support/models.h"

namespace credence::test {
namespace {

Tensor as_head_counts(const Tensor& y) { return (2 * y + 2).clamp_min(0).round(); }
Tensor as_head_labels(const Tensor& y) { return (y > 0).sum(1); }
Tensor as_head_one_hot(const Tensor& y) { return at::one_hot(as_head_labels(y), 3).to(y.dtype()); }

// In each of these, some parts vary by row and others do not.
Distribution contaminated_head(const Tensor& t) {
  const dist::Categorical weights(at::arange(2, t.options()));
  return dist::Mixture(weights, {dist::Laplace(at::zeros({}, t.options()), 1), dist::Normal(t, 0.5)});
}

Distribution inflated_head(const Tensor& t) { return dist::ZeroInflated(dist::Poisson(t.exp()), -1.0); }

Distribution chain_head(const Tensor& t) {
  const Tensor states = at::arange(2, t.options());
  return dist::HiddenMarkovModel(dist::Categorical(t), dist::Categorical(at::eye(2, t.options())),
                                 dist::Normal(states - 0.5, 0.5), 2);
}

Distribution affine_head(const Tensor& t) {
  const bijectors::Chain map({bijectors::Shift(t.slice(1, 0, 2)), bijectors::Scale(-t.slice(1, 2).exp())});
  return dist::Transformed(dist::Gumbel(0.0, 1.0), map);
}

}  // namespace

std::vector<ModelRow> head_models() {
  using namespace layers;
  constexpr auto kReal = ModelRow::kReal;
  return {
      {"PoissonHeadAfterMeanAndMode",
       [] {
         return Sequential(Dense(6), IndependentLogistic(EventOptions(3).to_tensor(ToTensor::kMode)),
                           IndependentBernoulli(EventOptions(3).to_tensor(ToTensor::kMean)), Dense(2),
                           IndependentPoisson(2));
       },
       kReal, false, as_head_counts},
      {"CategoricalHead", [] { return Sequential(Dense(4), IndependentLogistic(2), Dense(3), Categorical(3)); }, kReal,
       true, as_head_labels},
      {"OneHotHead", [] { return Sequential(Dense(3), OneHotCategorical(3)); }, kReal, false, as_head_one_hot},
      {"OneHotMixture", [] { return Sequential(Dense(8), CategoricalMixtureOfOneHotCategorical(3, 2)); }, kReal, false,
       as_head_one_hot},
      {"LogisticMixture", [] { return Sequential(Dense(15), MixtureLogistic(3, 2)); }},
      {"PoissonMixture",
       [] {
         return Sequential(Variable(VariableOptions(4).for_each_row(true)), IndependentNormal(2), Dense(6),
                           MixtureSameFamily(2, IndependentPoisson(2)));
       },
       kReal, true, as_head_counts},
      {"VariableMixture",
       [] { return Sequential(Variable(4), Dense(20), MixtureSameFamily(2, MultivariateNormalTriL(3))); },
       ModelRow::kNone},
      {"TrainedPriorMixture",
       [] {
         return Sequential(Dense(4), IndependentNormal(2), KLDivergence(Sequential(Variable(10), MixtureNormal(2, 2))),
                           Dense(10), MixtureNormal(2, 2));
       },
       kReal, true},
      {"LambdaOfFamilies", [] { return Sequential(Dense(2), DistributionLambda(pure(contaminated_head))); }},
      {"LambdaZeroInflated", [] { return Sequential(Dense(2), DistributionLambda(pure(inflated_head))); }, kReal, false,
       as_head_counts},
      {"LambdaHiddenMarkovModel", [] { return Sequential(Dense(2), DistributionLambda(pure(chain_head))); }},
      {"LambdaAffine",
       [] { return Sequential(Dense(4), IndependentNormal(2), Dense(4), DistributionLambda(pure(affine_head))); },
       kReal, true},
  };
}

}  // namespace credence::test
