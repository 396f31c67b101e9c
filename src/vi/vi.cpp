#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/diagnostics/pareto.h>
#include <credence/vi/vi.h>
#include <torch/optim/adam.h>

#include <ostream>

#include "vi/descent.h"

namespace credence {
namespace {

using surrogates::Decay;
using surrogates::Surrogate;

/// With the steps filled in.
ViOptions checked(const Posterior& posterior, ViOptions options) {
  require(options.steps().value_or(0) >= 0, "vi: steps is {}; it must not be negative", options.steps().value_or(0));
  require_positive("vi", "samples", static_cast<double>(options.samples()));
  require_positive("vi", "draws", static_cast<double>(options.draws()));
  require_positive("vi", "learning_rate", options.learning_rate());
  int64_t steps = 3000;
  if (const std::optional<int64_t> batch_size = options.batch_size()) {
    require_positive("vi", "batch_size", static_cast<double>(*batch_size));
    require(posterior.rows() > 0, "vi: batch_size is {}, but the model does not call Trace::rows", *batch_size);
    steps = std::max(steps, 20 * (posterior.rows() / *batch_size));
  }
  return options.steps(options.steps().value_or(steps));
}

void require_match(std::string_view owner, const Posterior& posterior, const Surrogate& surrogate) {
  require(surrogate.is_built(), "{}: the surrogate has no values yet; call its build(posterior) first", owner);
  require(surrogate.dimension() == posterior.dimension(),
          "{}: the surrogate was built for {} unconstrained values, and the posterior has {}", owner,
          surrogate.dimension(), posterior.dimension());
  require(surrogate.origin.is_cpu() && surrogate.origin.scalar_type() == at::kDouble,
          "{}: the surrogate is {}; it must be float64 on the CPU, whatever the model is", owner,
          surrogate.origin.toString());
}

void build_if_new(const Posterior& posterior, Surrogate& surrogate, const ViOptions& options) {
  if (surrogate.is_built()) return;
  auto start = surrogates::StartOptions()
                   .search(options.adapt())
                   .radius(options.radius())
                   .replay(options.replay())
                   .generator(options.generator());
  // A 64th of the rows lands about 8 standard deviations off, which training soon covers.
  if (options.batch_size()) start.rows(std::max<int64_t>({*options.batch_size(), 4096, posterior.rows() / 64}));
  surrogate.build(posterior, start);
}

/// Networks, which the surrogate holds as modules, learn more slowly than its own parameters.
torch::optim::Adam default_optimizer(const Surrogate& surrogate, double rate) {
  const auto at_rate = [](double value) { return torch::optim::AdamOptions(value).betas({0.9, 0.99}); };
  std::vector<torch::optim::OptimizerParamGroup> groups = {surrogate.module().parameters(/*recurse=*/false)};
  for (const auto& child : surrogate.module().children())
    groups.emplace_back(child->parameters(), std::make_unique<torch::optim::AdamOptions>(at_rate(rate / 20)));
  return torch::optim::Adam(groups, at_rate(rate));
}

/// In blocks, since a network's activations may be much larger than its draws.
Draw draw_from(const Surrogate& surrogate, int64_t count, const Generator& generator) {
  constexpr int64_t kBlock = 256;
  const at::NoGradGuard no_grad;
  Draw all{at::empty({count, surrogate.dimension()}, at::kDouble), at::empty({count}, at::kDouble)};
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    const int64_t length = std::min(kBlock, count - begin);
    const Draw block =
        surrogate.transform(normal_noise(at::empty({length, surrogate.noise_size()}, at::kDouble), generator));
    all.value.narrow(0, begin, length).copy_(block.value);
    all.log_prob.narrow(0, begin, length).copy_(block.log_prob);
  }
  return all;
}

/// Fills in the ELBO and k, and gives the draws' statistics.
Values check_fit(const Posterior& posterior, const Draw& draws, ViResult& result, std::vector<std::string>& warnings) {
  const Tensor log_density = posterior.log_density_at(draws.value);
  const Tensor log_ratios = log_density - draws.log_prob;
  const int64_t count = log_ratios.numel();
  Values statistics{{"lp", log_density.unsqueeze(0)}};
  result.elbo = log_ratios.mean().item<double>();
  if (!(log_ratios < INFINITY).all().item<bool>() || !log_ratios.isfinite().any().item<bool>()) {
    warnings.emplace_back("The densities of the draws are not finite.");
    return statistics;
  }
  if (const auto refused = log_ratios.isinf().sum().item<int64_t>(); refused > 0)
    warnings.push_back(fmt::format("{} of {} draws lie where the posterior has no density.", refused, count));
  if (result.surrogate->noise_size() == 0) return statistics;

  if (count > 1) result.elbo_error = (log_ratios.var() / count).sqrt().item<double>();
  const auto [log_weights, k] = pareto_smooth(log_ratios);
  result.pareto_k = k;
  // k tells only the shape of the tail, and is often high where the weights hardly differ.
  const double effective_share = 1 / ((2 * log_weights).exp().sum().item<double>() * static_cast<double>(count));
  if (k > pareto_k_limit(count) && (effective_share < 0.9 || std::isinf(k))) {
    warnings.push_back(fmt::format(
        "Pareto k is {:.2f}, above {:.2f}: the surrogate misses part of the posterior, and its spread is probably too "
        "small. Use a richer surrogate, or nuts.",
        k, pareto_k_limit(count)));
  }
  return statistics.set("log_weight", log_weights.unsqueeze(0));
}

ViResult fit_surrogate(const Posterior& posterior, const surrogates::Handle& surrogate,
                       torch::optim::Optimizer& optimizer, Decay decay, const ViOptions& options) {
  build_if_new(posterior, *surrogate, options);
  require_match("vi", posterior, *surrogate);
  surrogates::Descent descent = options.steps() == 0
                                    ? surrogates::Descent{at::empty({0}, at::kDouble)}
                                    : surrogates::descend(posterior, *surrogate, optimizer, decay, options);
  ViResult result{.surrogate = surrogate, .losses = descent.losses, .replay = descent.replay};
  const Draw draws = draw_from(*surrogate, surrogate->noise_size() == 0 ? 1 : options.draws(), options.generator());
  Values statistics = options.check() ? check_fit(posterior, draws, result, descent.warnings) : Values();
  statistics.set("lp_approx", draws.log_prob.unsqueeze(0));
  const Tensor chain = draws.value.unsqueeze(0);
  result.draws = Draws::independent(posterior.constrain(chain), statistics, chain);
  for (std::string& warning : descent.warnings) result.draws.add_warning(std::move(warning));
  return result;
}

}  // namespace

ViResult vi(const Posterior& posterior, const surrogates::Handle& surrogate, const ViOptions& options) {
  const ViOptions settled = checked(posterior, options);
  torch::optim::Adam optimizer = default_optimizer(*surrogate, options.learning_rate());
  return fit_surrogate(posterior, surrogate, optimizer, Decay::kYes, settled);
}

ViResult vi(const Posterior& posterior, const surrogates::Handle& surrogate, torch::optim::Optimizer& optimizer,
            const ViOptions& options) {
  return fit_surrogate(posterior, surrogate, optimizer, Decay::kNo, checked(posterior, options));
}

ViResult vi(const Posterior& posterior, const ViOptions& options) {
  return vi(posterior, surrogates::MeanField(), options);
}

Tensor elbo(const Posterior& posterior, const surrogates::Handle& surrogate, const ElboOptions& options) {
  require_positive("elbo", "samples", static_cast<double>(options.samples()));
  require_match("elbo", posterior, *surrogate);
  const Tensor shape = at::zeros({options.samples(), surrogate->noise_size()}, at::kDouble);
  const auto [z, log_prob] =
      surrogate->transform(shape.numel() == 0 ? shape : normal_noise(shape, options.generator()));
  Tensor total = -log_prob.sum();
  for (const Tensor& point : z.unbind()) total = total + posterior.log_density(point, options.rows());
  return total / options.samples();
}

std::ostream& operator<<(std::ostream& stream, const ViResult& result) {
  stream << fmt::format("{} after {} steps", type_name(result.surrogate.module()), result.losses.numel());
  if (std::isnan(result.elbo)) {
    stream << ", not checked against the posterior\n";
  } else if (std::isnan(result.pareto_k)) {
    stream << fmt::format(": ELBO {:.6g}\n", result.elbo);
  } else {
    stream << fmt::format(": ELBO {:.6g} (standard error {:.2g}), Pareto k {:.2f}\n", result.elbo, result.elbo_error,
                          result.pareto_k);
  }
  return stream << result.draws;
}

}  // namespace credence
