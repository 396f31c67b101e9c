#include <credence/core/error.h>
#include <credence/flows/linear_steps.h>
#include <credence/flows/network_steps.h>
#include <credence/kernels/all.h>
#include <credence/means/combinations.h>

#include "save/kinds.h"

namespace credence::saving {
namespace {

void visit_stationary(Field& f, kernels::StationaryOptions& o) {
  f("lengthscales", o.lengthscales());
  f("variance", o.variance());
  f("active_dims", o.active_dims());
}

void visit_kernel_parts(Field& f, kernels::CombinationOptions& o) {
  f("kernels", o.kernels());
  f("active_dims", o.active_dims());
}

void visit_network(Field& f, flows::NetworkOptions& o) {
  f("hidden", o.hidden());
  f("order", o.order());
  f("bins", o.bins());
  f("bound", o.bound());
  if (o.hidden().size() > 256) f.give_up("it has more than 256 hidden layers");
}

Kind rational_quadratic_kind() {
  using kernels::RationalQuadraticImpl;
  using Options = std::pair<kernels::StationaryOptions, double>;
  return kind_of<RationalQuadraticImpl>(
      "kernels.RationalQuadratic", Options({}, 1),
      [](Field& f, Options& o) {
        visit_stationary(f, o.first);
        f("alpha", o.second);
      },
      [](const RationalQuadraticImpl& kernel) { return Options(kernel.options, kernel.first_alpha()); },
      [](const Options& o) { return std::make_shared<RationalQuadraticImpl>(o.first, o.second); });
}

Kind active_dims_kind() {
  return kind_of<kernels::ActiveDimsImpl>(
      "kernels.ActiveDims", kernels::CombinationOptions(kernels::Kernels()), visit_kernel_parts,
      [](const kernels::ActiveDimsImpl& kernel) { return kernel.options; },
      [](const kernels::CombinationOptions& o) {
        require(o.kernels().size() == 1, "it has {} kernels; it must have one", o.kernels().size());
        return std::make_shared<kernels::ActiveDimsImpl>(o.kernels().front(), o.active_dims());
      });
}

Kind from_module_kind() {
  const Stage none = blank(std::type_identity<Stage>());
  return kind_of<means::FromModuleImpl>(
      "means.FromModule", none, [](Field& f, Stage& inner) { f("inner", inner); },
      [none](const means::FromModuleImpl& mean) { return none.with(mean.inner); },
      [](const Stage& inner) {
        // A clone has another module, so the function keeps only the way to call one.
        const auto call = [caller = inner.with(nullptr)](torch::nn::Module& module, const Tensor& x) {
          const Activation output = caller.with(ModulePointer(ModulePointer(), &module))(x);
          return output.index() == 0 ? std::get<Tensor>(output) : std::get<Distribution>(output).mean();
        };
        return std::make_shared<means::FromModuleImpl>(inner.module(), call);
      });
}

}  // namespace

std::vector<Kind> part_kinds() {
  const kernels::StationaryOptions stationary;
  const kernels::CombinationOptions no_kernels = kernels::Kernels();
  const means::CombinationOptions no_means = means::MeanFunctions();
  const flows::NetworkOptions network;
  const auto variance = [](Field& f, auto& o) { f("variance", o.variance()); };
  const auto functions = [](Field& f, auto& o) { f("functions", o.functions()); };
  return {
      kind_of<kernels::SquaredExponentialImpl>("kernels.SquaredExponential", stationary, visit_stationary),
      kind_of<kernels::Matern12Impl>("kernels.Matern12", stationary, visit_stationary),
      kind_of<kernels::Matern32Impl>("kernels.Matern32", stationary, visit_stationary),
      kind_of<kernels::Matern52Impl>("kernels.Matern52", stationary, visit_stationary),
      kind_of<kernels::ExponentialImpl>("kernels.Exponential", stationary, visit_stationary),
      kind_of<kernels::CosineImpl>("kernels.Cosine", stationary, visit_stationary),
      rational_quadratic_kind(),
      kind_of<kernels::PeriodicImpl>("kernels.Periodic", kernels::PeriodicOptions(),
                                     [](Field& f, auto& o) {
                                       f("base_kernel", o.base_kernel());
                                       f("period", o.period());
                                       f("active_dims", o.active_dims());
                                     }),
      kind_of<kernels::ConstantImpl>("kernels.Constant", kernels::VarianceOptions(), variance),
      kind_of<kernels::WhiteImpl>("kernels.White", kernels::VarianceOptions(), variance),
      kind_of<kernels::LinearImpl>("kernels.Linear", kernels::LinearOptions(),
                                   [](Field& f, auto& o) {
                                     f("variance", o.variance());
                                     f("active_dims", o.active_dims());
                                   }),
      kind_of<kernels::PolynomialImpl>("kernels.Polynomial", kernels::PolynomialOptions(),
                                       [](Field& f, auto& o) {
                                         f("degree", o.degree());
                                         f("variance", o.variance());
                                         f("offset", o.offset());
                                         f("active_dims", o.active_dims());
                                       }),
      kind_of<kernels::ArcCosineImpl>("kernels.ArcCosine", kernels::ArcCosineOptions(),
                                      [](Field& f, auto& o) {
                                        f("order", o.order());
                                        f("variance", o.variance());
                                        f("weight_variances", o.weight_variances());
                                        f("bias_variance", o.bias_variance());
                                        f("active_dims", o.active_dims());
                                      }),
      kind_of<kernels::CoregionImpl>("kernels.Coregion", kernels::CoregionOptions(0),
                                     [](Field& f, auto& o) {
                                       f("output_dim", o.output_dim());
                                       f("rank", o.rank());
                                       f("active_dims", o.active_dims());
                                     }),
      kind_of<kernels::SumImpl>("kernels.Sum", no_kernels, visit_kernel_parts),
      kind_of<kernels::ProductImpl>("kernels.Product", no_kernels, visit_kernel_parts),
      active_dims_kind(),
      kind_of<kernels::ChangePointsImpl>("kernels.ChangePoints", kernels::ChangePointsOptions(kernels::Kernels()),
                                         [](Field& f, auto& o) {
                                           f("kernels", o.kernels());
                                           f("locations", o.locations());
                                           f("steepness", o.steepness());
                                           f("switch_dim", o.switch_dim());
                                           f("active_dims", o.active_dims());
                                         }),

      kind_of<means::ZeroImpl>("means.Zero"),
      kind_of<means::IdentityImpl>("means.Identity"),
      kind_of<means::LinearImpl>("means.Linear", means::LinearOptions(),
                                 [](Field& f, auto& o) { f("least_rows_per_weight", o.least_rows_per_weight()); }),
      kind_of<means::ConstantImpl>("means.Constant", means::ConstantOptions(),
                                   [](Field& f, auto& o) { f("c", o.c()); }),
      kind_of<means::PolynomialImpl>("means.Polynomial", means::PolynomialOptions(0),
                                     [](Field& f, auto& o) { f("degree", o.degree()); }),
      kind_of<means::AdditiveImpl>("means.Additive", no_means, functions),
      kind_of<means::ProductImpl>("means.Product", no_means, functions),
      kind_of<means::SwitchedImpl>("means.Switched", no_means, functions),
      from_module_kind(),

      kind_of<flows::ActNormImpl>("flows.ActNorm"),
      kind_of<flows::LULinearImpl>("flows.LULinear"),
      kind_of<flows::RealNVPImpl>("flows.RealNVP", network, visit_network),
      kind_of<flows::MaskedAutoregressiveImpl>("flows.MaskedAutoregressive", network, visit_network),
      kind_of<flows::InverseAutoregressiveImpl>("flows.InverseAutoregressive", network, visit_network),
      kind_of<flows::SplineCouplingImpl>("flows.SplineCoupling", network, visit_network),
      kind_of<flows::SplineAutoregressiveImpl>("flows.SplineAutoregressive", network, visit_network),
      kind_of<flows::SplineInverseAutoregressiveImpl>("flows.SplineInverseAutoregressive", network, visit_network),
  };
}

}  // namespace credence::saving
