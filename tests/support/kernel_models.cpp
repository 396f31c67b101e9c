#include "support/models.h"

namespace credence::test {
namespace {

Sequential gp_with_kernel(const Shared<kernels::Kernel>& kernel, const Shared<means::MeanFunction>& mean = {}) {
  return Sequential(layers::GP(layers::GPOptions(2).inducing(6).kernel(kernel).mean(mean)),
                    layers::GaussianLikelihood());
}

}  // namespace

std::vector<ModelRow> kernel_models() {
  using namespace kernels;
  namespace nn = torch::nn;
  return {
      {"KernelSumOfProducts",
       [] { return gp_with_kernel(SquaredExponential() * Linear() + White(), means::Constant()); }},
      {"KernelPeriodic",
       [] {
         return gp_with_kernel(Periodic(RationalQuadratic()) + Cosine() * ActiveDims(Exponential(), {2, 0}),
                               means::Polynomial(2) + means::Linear() * means::Constant());
       }},
      {"KernelDotProducts",
       [] {
         return gp_with_kernel(ArcCosine(0) + ArcCosine(1) + ArcCosine(2) + Polynomial(2) + Constant(),
                               means::FromModule(nn::Sequential(nn::Linear(3, 2), nn::Tanh())));
       }},
      {"KernelChangePoints", [] { return gp_with_kernel(ChangePoints(Matern32(), Linear(), Matern52())); }},
      {"KernelTasks",
       [] {
         // The last column becomes an index.
         const auto label = [](const Tensor& x) {
           return at::cat({x.narrow(-1, 0, 2), (x.narrow(-1, 2, 1) > 0).type_as(x)}, -1);
         };
         const auto kernel =
             Matern52(StationaryOptions().active_dims({0, 1})) * Coregion(CoregionOptions(2).rank(2).active_dims({2}));
         return Sequential(pure(nn::Functional(label)),
                           gp_with_kernel(kernel, means::Switched(means::Constant(), means::Linear())));
       }},
      {"KernelFeatures",
       [] {
         const auto kernel = RationalQuadratic() + Periodic(Matern32()) * Linear() + ArcCosine(2) + Polynomial(2);
         return Sequential(layers::RandomFourierFeatures(layers::RandomFourierFeaturesOptions(16).kernel(kernel)),
                           layers::Dense(2), layers::GaussianLikelihood());
       }},
  };
}

}  // namespace credence::test
