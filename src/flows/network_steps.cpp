#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/flows/network_steps.h>
#include <credence/math/functions.h>

#include <algorithm>
#include <numeric>

#include "flows/spline_formula.h"

namespace credence::flows {
namespace {

using Structure = NetworkStep::Structure;
using Curve = NetworkStep::Curve;

// These keep a step invertible in float32, whatever its network gives.
constexpr double kLargestLogScale = 5;
constexpr double kLeastBinShare = 1e-3;  // of an even bin
constexpr double kLeastSlope = 1e-3;

Tensor bounded_slope(const Tensor& raw) {
  return math::softplus(raw + std::log(std::expm1(1 - kLeastSlope))) + kLeastSlope;
}

/// The weights are a matrix and a bias for each hidden layer and each head, then a coupling's order and merge. The
/// first matrix has columns for the point and then for the context.
struct NetworkFormula {
  std::string name;
  Structure structure;
  Curve curve;
  int64_t depth;
  int64_t bins;
  double bound;

  Mapped operator()(const FlowMap::Weights& w, const Tensor& point, const Tensor& context, Direction direction) const {
    const int64_t size = point.sizes().back();
    const int64_t context_size = w[0].sizes().back() - size;
    if (context_size > 0 && (!context.defined() || context.sizes().back() != context_size)) {
      refuse("{}: the context has {} columns; it must have {}", name, context.defined() ? context.sizes().back() : 0,
             context_size);
    }
    const Tensor matrix = context_size > 0 ? w[0].narrow(1, 0, size) : w[0];
    const Tensor offset = context_size > 0 ? at::linear(context, w[0].narrow(1, size, context_size), w[1]) : w[1];
    // Moves `moving` by the curves that the network gives for `known`.
    const auto move = [&](const Tensor& known, const Tensor& moving, bool invert) {
      Tensor hidden =
          (context_size > 0 ? at::linear(known, matrix) + offset : at::linear(known, matrix, offset)).relu();
      for (int64_t i = 1; i < depth; ++i) hidden = at::linear(hidden, w[2 * i], w[(2 * i) + 1]).relu();
      const auto head = [&](int64_t i) { return at::linear(hidden, w[2 * (depth + i)], w[(2 * (depth + i)) + 1]); };
      const auto [value, log_slope] = curve == Curve::kAffine ? affine(head(0), head(1), moving, invert)
                                                              : spline(head(0), head(1), head(2), moving, invert);
      return Mapped{value, log_slope.sum(-1)};
    };

    const bool invert = (direction == Direction::kForward) != (structure == Structure::kInverseAutoregressive);
    if (structure == Structure::kCoupling) {
      const Tensor moving = w[w.size() - 2].narrow(0, size / 2, size - (size / 2));
      const auto [moved, log_det] = move(point, point.index_select(-1, moving), invert);
      return {at::cat({point, moved}, -1).index_select(-1, w.back()), log_det};
    }
    // In the slow direction, each pass makes one more coordinate right.
    Mapped result = move(point, point, invert);
    for (int64_t pass = 1; invert && pass < size; ++pass) result = move(result.value, point, invert);
    return result;
  }

  static Mapped affine(const Tensor& shift, const Tensor& raw_scale, const Tensor& x, bool invert) {
    const Tensor log_scale = (raw_scale * (1 / kLargestLogScale)).tanh() * (invert ? -1 : 1) * kLargestLogScale;
    return {invert ? (x - shift) * log_scale.exp() : x * log_scale.exp() + shift, log_scale};
  }

  [[nodiscard]] Mapped spline(const Tensor& widths, const Tensor& heights, const Tensor& slopes, const Tensor& x,
                              bool invert) const {
    const int64_t count = x.sizes().back();
    const auto sizes = [&](const Tensor& raw) {
      return raw.unflatten(-1, {count, bins}).softmax(-1) * (2 * bound * (1 - kLeastBinShare)) +
             2 * bound * kLeastBinShare / static_cast<double>(bins);
    };
    return evaluate({sizes(widths), sizes(heights), slopes.unflatten(-1, {count, bins - 1}), bounded_slope,
                     at::scalar_tensor(-bound, x.options()), at::scalar_tensor(bound, x.options())},
                    x, invert);
  }
};

}  // namespace

NetworkStep::NetworkStep(NetworkOptions options, Structure structure, Curve curve)
    : options_(std::move(options)), structure_(structure), curve_(curve) {
  const Shape& hidden = options_.hidden();
  require(!hidden.empty() && std::ranges::min(hidden) > 0,
          "NetworkOptions: hidden is {}; it needs at least one width, and each must be positive", hidden);
  require(options_.bins() >= 2, "NetworkOptions: bins is {}; it must be at least 2", options_.bins());
  require_positive("NetworkOptions", "bound", options_.bound());
}

void NetworkStep::declare_network() {
  std::vector<std::string> names;
  names.reserve(options_.hidden().size() + 3);
  for (size_t i = 0; i < options_.hidden().size(); ++i) names.push_back(fmt::format("hidden{}", i));
  if (curve_ == Curve::kAffine) names.insert(names.end(), {"shift", "scale"});
  if (curve_ == Curve::kSpline) names.insert(names.end(), {"widths", "heights", "slopes"});
  linears_.clear();
  for (const std::string& name : names) {
    linears_.push_back(
        {declare(name + "_weight"), declare(name + "_bias"), module().register_buffer(name + "_mask", at::empty({0}))});
  }
  order_ = module().register_buffer("order", at::empty({0}, at::kLong));
  if (structure_ == Structure::kCoupling) merge_ = module().register_buffer("merge", at::empty({0}, at::kLong));
}

Tensor NetworkStep::choose_order(const Site& site) const {
  Shape natural(site.size);
  std::iota(natural.begin(), natural.end(), 0);
  if (const auto& given = options_.order()) {
    require(std::ranges::is_permutation(*given, natural), "{}: order is {}; it must be a permutation of 0 to {}",
            type_name(module()), *given, site.size - 1);
    return at::tensor(*given, at::kLong);
  }
  // Each later pair of couplings splits the coordinates afresh, so that those in one half come to meet.
  const bool is_shuffled = structure_ == Structure::kCoupling && site.size > 2 && site.turn >= 2;
  const Tensor order =
      is_shuffled ? at::randperm(site.size, make_generator(site.turn / 2), at::kLong) : at::tensor(natural, at::kLong);
  return site.turn % 2 == 0 ? order : order.flip(0);
}

// Every unit has a degree, and sees only units of no higher degree. The context has degree 0, and a head sees only
// units below its coordinate's degree.
void NetworkStep::build(const Site& site) {
  const Tensor order = choose_order(site);
  const Tensor place = order.argsort();
  const bool is_coupling = structure_ == Structure::kCoupling;
  const int64_t kept = site.size / 2;
  const Tensor degrees = is_coupling ? (place >= kept).to(at::kLong) : place + 1;
  const Tensor head_degrees = is_coupling ? at::ones({site.size - kept}, at::kLong) : degrees;
  const int64_t highest = is_coupling ? 0 : site.size - 1;
  const int64_t lowest = site.context_size > 0 ? 0 : std::min<int64_t>(highest, 1);

  const at::Generator generator = make_generator(seed_);
  const int64_t depth = std::ssize(options_.hidden());
  Tensor inputs = at::cat({degrees, at::zeros({site.context_size}, at::kLong)});
  for (int64_t i = 0; i < std::ssize(linears_); ++i) {
    const int64_t each = curve_ == Curve::kAffine ? 1 : options_.bins() - (i == depth + 2 ? 1 : 0);
    const int64_t width = i < depth ? options_.hidden()[i] : 0;
    // Fewer units than degrees are spread evenly over them.
    const Tensor outputs = i < depth
                               ? at::floor_divide(at::arange(width, at::kLong) * (highest - lowest + 1), width) + lowest
                               : (head_degrees - 1).repeat_interleave(each);
    const Tensor mask = (outputs.unsqueeze(1) >= inputs).to(at::kDouble);
    // As in torch::nn::Linear, over the inputs that a unit sees. Heads of zeros make the step the identity.
    const Tensor limit = mask.sum(1).clamp_min(1).rsqrt() * (i < depth ? 1 : 0);
    const auto uniform = [&](const Tensor& like) { return at::empty_like(like).uniform_(-1, 1, generator); };
    linears_[i].weight.initialize_if_empty((uniform(mask) * mask * limit.unsqueeze(1)).to(site.options));
    linears_[i].bias.initialize_if_empty((uniform(limit) * limit).to(site.options));
    linears_[i].mask.set_data(mask.to(site.options));
    if (i < depth) inputs = outputs;
  }
  order_.set_data(order.to(site.options.device()));
  if (!is_coupling) return;
  const Tensor merge = at::where(place < kept, at::arange(site.size, at::kLong), place + (site.size - kept));
  merge_.set_data(merge.to(site.options.device()));
}

FlowMap NetworkStep::map() const {
  FlowMap::Weights weights;
  for (const auto& [weight, bias, mask] : linears_) {
    // A coupling masks only its input.
    const bool is_masked = structure_ != Structure::kCoupling || weights.empty();
    weights.insert(weights.end(), {is_masked ? weight.value() * mask : weight.value(), bias.value()});
  }
  if (structure_ == Structure::kCoupling) weights.insert(weights.end(), {order_, merge_});
  const std::string name = type_name(module());
  return {name, order_.sizes().back(), std::move(weights),
          NetworkFormula{name, structure_, curve_, std::ssize(options_.hidden()), options_.bins(), options_.bound()}};
}

std::string NetworkStep::describe() const {
  if (curve_ == Curve::kAffine) return fmt::format("hidden={}", options_.hidden());
  return fmt::format("hidden={}, bins={}, bound={}", options_.hidden(), options_.bins(), options_.bound());
}

RealNVPImpl::RealNVPImpl(const NetworkOptions& options) : BuiltIn(options, Structure::kCoupling, Curve::kAffine) {
  declare_network();
}

MaskedAutoregressiveImpl::MaskedAutoregressiveImpl(const NetworkOptions& options)
    : BuiltIn(options, Structure::kAutoregressive, Curve::kAffine) {
  declare_network();
}

InverseAutoregressiveImpl::InverseAutoregressiveImpl(const NetworkOptions& options)
    : BuiltIn(options, Structure::kInverseAutoregressive, Curve::kAffine) {
  declare_network();
}

SplineCouplingImpl::SplineCouplingImpl(const NetworkOptions& options)
    : BuiltIn(options, Structure::kCoupling, Curve::kSpline) {
  declare_network();
}

SplineAutoregressiveImpl::SplineAutoregressiveImpl(const NetworkOptions& options)
    : BuiltIn(options, Structure::kAutoregressive, Curve::kSpline) {
  declare_network();
}

SplineInverseAutoregressiveImpl::SplineInverseAutoregressiveImpl(const NetworkOptions& options)
    : BuiltIn(options, Structure::kInverseAutoregressive, Curve::kSpline) {
  declare_network();
}

}  // namespace credence::flows
