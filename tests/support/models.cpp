#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> model_table() {
  using namespace layers;
  namespace nn = torch::nn;
  static constexpr auto kGP = [](int64_t outputs) { return GPOptions(outputs).inducing(6); };
  static constexpr auto kNet = [] { return flows::NetworkOptions().hidden({8}).bins(3); };
  std::vector<ModelRow> all = {
      {"Normal", [] { return Sequential(Dense(8), nn::Tanh(), Dense(4), IndependentNormal(2)); }},
      {"Bernoulli", [] { return Sequential(nn::Linear(3, 2), IndependentBernoulli(2)); }, ModelRow::kBinary},
      {"MultivariateNormal", [] { return Sequential(Dense(5), MultivariateNormalTriL(2)); }},
      {"Lambda",
       [] {
         return Sequential(Dense(2), DistributionLambda(pure([](const Tensor& t) { return dist::Normal(t, 0.5); })));
       }},
      {"StockLayers",
       [] {
         return Sequential(Dense(DenseOptions(8).bias(false)), nn::BatchNorm1d(8), nn::GELU(), nn::Dropout(0.2),
                           nn::LayerNorm(nn::LayerNormOptions({8})), Dense(2), GaussianLikelihood());
       }},
      {"Variational",
       [] { return Sequential(DenseVariational(4), nn::SiLU(), DenseVariational(2), GaussianLikelihood()); },
       ModelRow::kReal, true},
      {"Autoencoder",
       [] {
         return Sequential(Sequential(Dense(4), IndependentNormal(2), KLDivergence()),
                           Sequential(Dense(6), nn::ReLU(), Dense(2), IndependentBernoulli(2)));
       },
       ModelRow::kBinary, true},
      {"FullPosteriorMixturePrior",
       [] {
         const dist::MixtureSameFamily prior(dist::Categorical(at::zeros({2})),
                                             dist::Normal(at::tensor({-1.0, 1.0}), 1));
         return Sequential(Dense(5), MultivariateNormalTriL(2), KLDivergence(prior), Dense(4), IndependentNormal(2));
       },
       ModelRow::kReal, true},
      {"GP",
       [] { return Sequential(GP(kGP(2).kernel(kernels::Matern32()).mean(means::Linear())), GaussianLikelihood()); }},
      {"DeepGP",
       [] {
         return Sequential(LatentVariable(1), GP(kGP(2).kernel(kernels::Matern52()).mean(means::Linear())),
                           GP(kGP(2).mean(means::Identity())), GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"FeaturesIntoGP",
       [] { return Sequential(Dense(6), GP(kGP(2).kernel(kernels::Matern12())), Mean(), GaussianLikelihood()); }},
      {"Standardized",
       [] { return Sequential(Standardize(), DenseVariational(2), GaussianLikelihood(), Destandardize()); },
       ModelRow::kReal, true},
      {"Amortised",
       [] {
         const auto encoder = Sequential(Standardize(), Dense(4), nn::Tanh(), Dense(2));
         return Sequential(LatentVariable(LatentVariableOptions(1).encoder(encoder)), GP(kGP(2)), GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"Gplvm", [] { return bayesian_gplvm(2, kGP(2)); }, ModelRow::kReal, true},
      {"DiagonalMixture", [] { return Sequential(GaussianMixture(4)); }, ModelRow::kNone},
      {"FullMixture",
       [] { return Sequential(GaussianMixture(GaussianMixtureOptions(3).covariance(Covariance::kFull))); },
       ModelRow::kNone},
      {"DensityFlow",
       [] {
         return Sequential(Flow(flows::SplineCoupling(kNet()), flows::LULinear(), flows::ActNorm(),
                                flows::MaskedAutoregressive(kNet())));
       },
       ModelRow::kNone},
      {"ConditionalFlow",
       [] {
         return Sequential(
             Dense(4),
             Flow(FlowOptions(flows::RealNVP(kNet()), flows::SplineAutoregressive(kNet())).conditional(true)));
       }},
      {"FlowPosteriorFlowPrior",
       [] {
         auto posterior = FlowOptions(flows::InverseAutoregressive(kNet()), flows::SplineInverseAutoregressive(kNet()));
         return Sequential(Dense(4), IndependentNormal(2), PosteriorFlow(posterior.conditional(true)),
                           KLDivergence(Flow(flows::RealNVP(kNet()))), Dense(4), IndependentNormal(2));
       },
       ModelRow::kReal, true},
  };
  for (const auto& more : {kernel_models(), gp_models(), head_models(), likelihood_models(), variational_models()})
    all.insert(all.end(), more.begin(), more.end());
  return all;
}

Data make_data(int64_t rows, at::ScalarType dtype, const ModelRow& model) {
  const at::Generator generator = make_generator(rows);
  const Tensor x = at::randn({rows, 3}, generator, at::kDouble).to(dtype);
  const Tensor y = x.narrow(1, 0, 2).sin() + 0.1 * at::randn({rows, 2}, generator, at::kDouble).to(dtype);
  if (model.recode != nullptr) return {x, model.recode(y)};
  return {x, model.targets == ModelRow::kNone ? Tensor() : model.targets == ModelRow::kBinary ? (y > 0).to(dtype) : y};
}

Tensor flat_parameters(const torch::nn::Module& module) {
  std::vector<Tensor> parts;
  for (const Tensor& parameter : distinct_parameters(module).values()) parts.push_back(parameter.detach().flatten());
  return at::cat(parts);
}

}  // namespace credence::test
