#include "support/models.h"

namespace credence::test {

std::vector<ModelRow> variational_models() {
  using namespace layers;
  namespace nn = torch::nn;
  static constexpr auto kFull = [](int64_t units) {
    return DenseVariationalOptions(units).posterior(WeightPosterior::kFullCovariance);
  };
  static constexpr auto kImage = [](const Shape& shape) {
    return Sequential(Dense(c10::multiply_integers(shape)), nn::Unflatten(1, shape));
  };
  return {
      {"EstimatorsOnSharedLayers",
       [] {
         const DenseVariational local = DenseLocalReparameterization(3);
         const DenseVariational flipout = DenseFlipout(3);
         return Sequential(local, nn::Tanh(), flipout, local, flipout, DenseReparameterization(2),
                           GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"FullCovarianceTrainedPriors",
       [] {
         const NormalPrior shared(NormalPriorOptions().trainable_mean(true));
         return Sequential(DenseVariational(kFull(3).prior_model(shared)), nn::Tanh(),
                           DenseVariational(kFull(1).prior_model(NormalPrior(NormalPriorOptions().per_input(true)))),
                           DenseVariational(DenseVariationalOptions(2).prior_model(shared)), GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"FlowOverWeights",
       [] {
         const dist::MixtureSameFamily spike_and_slab(dist::Categorical(at::zeros({2})),
                                                      dist::Normal(0.0, at::tensor({0.2, 1.0})));
         const Flow flow(flows::RealNVP(flows::NetworkOptions().hidden({4})));
         return Sequential(DenseVariational(DenseVariationalOptions(2).posterior_model(flow).prior(spike_and_slab)),
                           GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"Convolutions1And2",
       [] {
         return Sequential(kImage({2, 4, 3}),
                           Convolution2DFlipout(ConvVariationalOptions(4, 2).padding(torch::kSame).groups(2)),
                           nn::Tanh(), nn::Flatten(nn::FlattenOptions().start_dim(2)),
                           ConvVariational(ConvVariationalOptions(2, 3).stride(2).dilation(2).bias(false)),
                           nn::Flatten(), Dense(2), GaussianLikelihood());
       },
       ModelRow::kReal, true},
      {"Convolution3",
       [] {
         return Sequential(
             kImage({1, 2, 2, 3}),
             ConvVariational(ConvVariationalOptions(2, {2, 2, 3}).posterior(WeightPosterior::kFullCovariance)),
             nn::Flatten(), GaussianLikelihood());
       },
       ModelRow::kReal, true},
  };
}

}  // namespace credence::test
