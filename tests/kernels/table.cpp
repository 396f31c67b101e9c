#include "kernels/table.h"

#include "kernels/reference.h"

namespace credence::test {
namespace {

using namespace kernels;

std::vector<double> table_scales() { return {0.7, 1.9, 1.2}; }

StationaryOptions given(std::vector<double> lengthscales = table_scales(), double variance = 1.3) {
  return StationaryOptions().lengthscales(std::move(lengthscales)).variance(variance);
}

template <class Holder>
KernelRow stationary_row(const char* name) {
  return {name, []() -> AnyKernel { return Holder(given()); }, []() -> AnyKernel { return Holder(); }};
}

template <int64_t kOrder>
KernelRow arc_cosine_row() {
  return {
      fmt::format("ArcCosine{}", kOrder),
      []() -> AnyKernel {
        return ArcCosine(ArcCosineOptions(kOrder).variance(1.3).weight_variances(table_scales()).bias_variance(0.4));
      },
      []() -> AnyKernel { return ArcCosine(kOrder); }};
}

AnyKernel given_coregion() {
  Coregion kernel(CoregionOptions(3).rank(2).active_dims({-1}));
  kernel->w.initialize(at::tensor({0.5, -0.2, 1.0, 0.3, -0.7, 0.6}, at::kDouble).view({3, 2}));
  kernel->kappa.initialize(at::tensor({0.2, 0.4, 0.9}, at::kDouble));
  return kernel;
}

AnyKernel given_change_points() {
  const Kernels regimes = {Matern32(given({0.7})), Linear(LinearOptions().variance({0.5})),
                           Constant(VarianceOptions().variance(0.4))};
  return ChangePoints(ChangePointsOptions(regimes).locations({0.5, -0.7}).steepness({3, 1.5}).active_dims({0}));
}

AnyKernel given_nested() {
  return (Matern52(given({0.7, 1.9}).active_dims({2, 0})) + Constant(VarianceOptions().variance(0.4))) *
             ActiveDims(Linear(LinearOptions().variance({0.5})), {1}) +
         Matern12(given({0.7}, 0.2));
}

}  // namespace

std::vector<KernelRow> kernel_table() {
  return {
      stationary_row<SquaredExponential>("SquaredExponential"),
      stationary_row<Matern12>("Matern12"),
      stationary_row<Matern32>("Matern32"),
      stationary_row<Matern52>("Matern52"),
      stationary_row<Exponential>("Exponential"),
      {"RationalQuadratic", []() -> AnyKernel { return RationalQuadratic(given(), 0.6); },
       []() -> AnyKernel { return RationalQuadratic(); }},
      {"Cosine", []() -> AnyKernel { return Cosine(given({0.7, -1.9, 1.2})); }, []() -> AnyKernel { return Cosine(); }},
      {"Periodic",
       []() -> AnyKernel {
         return Periodic(PeriodicOptions().base_kernel(SquaredExponential(given())).period({1.1, 2.3, 5}));
       },
       []() -> AnyKernel { return Periodic(); }},
      {"PeriodicMatern",
       []() -> AnyKernel {
         return Periodic(PeriodicOptions().base_kernel(Matern32(given({0.7}).active_dims({1}))).period({1.1}));
       },
       []() -> AnyKernel { return Periodic(Matern52()); }},
      {"Linear", []() -> AnyKernel { return Linear(LinearOptions().variance(table_scales())); },
       []() -> AnyKernel { return Linear(); }},
      {"Polynomial",
       []() -> AnyKernel { return Polynomial(PolynomialOptions().variance({0.1, 0.3, 0.2}).offset(0.4)); },
       []() -> AnyKernel { return Polynomial(); }},
      arc_cosine_row<0>(),
      arc_cosine_row<1>(),
      arc_cosine_row<2>(),
      {"White", []() -> AnyKernel { return White(VarianceOptions().variance(1.3)); },
       []() -> AnyKernel { return White(); }},
      {"Constant", []() -> AnyKernel { return Constant(VarianceOptions().variance(1.3)); },
       []() -> AnyKernel { return Constant(); }},
      {"Coregion", given_coregion, []() -> AnyKernel { return Coregion(CoregionOptions(3).rank(2).active_dims({2})); }},
      {"ChangePoints", given_change_points,
       []() -> AnyKernel { return ChangePoints(Matern12(), SquaredExponential(), Constant()); }},
      {"Nested", given_nested, []() -> AnyKernel { return (Matern52() + Constant()) * Linear() + Matern12(); }},
  };
}

Tensor from_gpflow(const std::string& name) { return at::tensor(gpflow_values().at(name), at::kDouble); }

Tensor kernel_points(Shape leading, uint64_t seed) {
  const at::Generator generator = make_generator(seed);
  leading.push_back(3);
  const Tensor x = at::randn(leading, generator, at::kDouble);
  x.select(-1, 2).random_(3, generator);
  return x;
}

}  // namespace credence::test
