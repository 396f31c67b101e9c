#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/flows/network_steps.h>
#include <credence/flows/normalizing_flow.h>
#include <credence/layers/flow.h>
#include <credence/layers/stage.h>
#include <credence/math/clustering.h>

#include <algorithm>

namespace credence::layers {
namespace {

template <class Step>
FlowOptions or_default_steps(FlowOptions options, int count) {
  if (!options.steps().empty()) return options;
  for (int i = 0; i < count; ++i) options.add(Step());
  return options;
}

/// A column that is mostly zero, such as a ReLU that is seldom active, may grow in training, so it is never magnified.
Tensor input_spread(const Tensor& rows) {
  const Tensor spread = math::column_spread(rows);
  return at::where((rows == 0).sum(0) * 2 > rows.size(0), spread.clamp_min(1), spread);
}

}  // namespace

FlowLayer::FlowLayer(FlowOptions options) : options_(std::move(options)) {
  require(options_.size().value_or(1) > 0, "FlowOptions: size is {}; it must be positive", options_.size().value_or(1));
  require(std::ranges::count(options_.steps(), nullptr) == 0, "FlowOptions: a step is a null pointer");
}

void FlowLayer::adopt_steps() {
  auto& steps = options_.steps();
  for (size_t i = 0; i < steps.size(); ++i) steps[i] = adopt(std::to_string(i), steps[i]);
}

void FlowLayer::build_steps(flows::Site site, const Tensor& context) {
  require(options_.size().value_or(site.size) == site.size, "{}: size is {}, but the data have {} columns",
          type_name(module()), options_.size().value_or(0), site.size);
  const at::NoGradGuard no_grad;
  const auto& steps = options_.steps();
  site.context_size = context.defined() ? context.sizes().back() : 0;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    site.turn = std::count_if(step + 1, steps.rend(), [](const auto& other) { return other->orders_coordinates(); });
    if (!(*step)->is_built()) (*step)->build(site);
    if (site.points.defined()) site.points = (*step)->map()(site.points, context, flows::Direction::kInverse).value;
  }
}

std::vector<flows::FlowMap> FlowLayer::maps(const std::optional<flows::FlowMap>& last) const {
  std::vector<flows::FlowMap> all;
  for (const auto& step : options_.steps()) all.emplace_back(step->map()).is_pure = step->is_pure();
  if (last) all.push_back(*last);
  if (Pass::current().purpose != Pass::Purpose::kPredict) return all;
  for (flows::FlowMap& map : all) {
    for (Tensor& weight : map.weights) weight = weight.clone();
  }
  return all;
}

std::string FlowLayer::describe() const { return fmt::format("conditional={}", options_.conditional()); }

FlowImpl::FlowImpl(const FlowOptions& options) : BuiltIn(or_default_steps<flows::SplineAutoregressive>(options, 4)) {
  FlowImpl::reset();
}

void FlowImpl::reset() {
  adopt_steps();
  shift_ = register_buffer("shift", at::empty({0}));
  log_scale_ = register_buffer("log_scale", at::empty({0}));
  if (!options().conditional()) return;
  input_shift_ = register_buffer("input_shift", at::empty({0}));
  input_scale_ = register_buffer("input_scale", at::empty({0}));
}

Tensor FlowImpl::as_columns(const Tensor& x) const {
  const Tensor real = x.is_floating_point() ? x : x.type_as(shift_);
  return real.dim() == 1 ? real.unsqueeze(1) : real;
}

Tensor FlowImpl::context_for(const Tensor& x) const {
  if (!options().conditional()) return {};
  require(x.defined(), "Flow: it is conditional, so it needs an input");
  const Tensor input = as_columns(x);
  check_width(input, input_shift_.sizes().back());
  return (input - input_shift_) / input_scale_;
}

void FlowImpl::build(const Tensor& x) {
  const at::NoGradGuard no_grad;
  const Tensor& targets = Pass::current().targets;
  const Tensor input = as_columns(x);
  const Tensor data = targets.defined() ? as_columns(targets) : options().conditional() ? Tensor() : input;
  require(data.defined() || options().size(),
          "Flow: it is conditional and has no targets to take its size from; build it as a model's last layer, or set "
          "FlowOptions::size");
  if (data.defined() && (data.dim() != 2 || data.numel() == 0))
    refuse("Flow: the data have shape {}; they must be [rows, columns]", data.sizes());
  if (options().conditional()) {
    require(input.numel() > 0 && (input.dim() == 2 || (input.dim() > 2 && !data.defined())),
            "Flow: the input has shape {}; it must be [rows, columns]", input.sizes());
    input_shift_.set_data(input.flatten(0, -2).mean(0));
    input_scale_.set_data(input_spread(input.flatten(0, -2)));
  }

  flows::Site site{data.defined() ? data.size(1) : options().size().value_or(0),
                   (data.defined() ? data : input).options()};
  const Tensor shift = data.defined() ? data.mean(0) : at::zeros({site.size}, site.options);
  const Tensor scale = data.defined() ? math::column_spread(data) : at::ones_like(shift);
  if (data.defined()) site.points = (data - shift) / scale;
  build_steps(site, context_for(x));
  log_scale_.set_data(scale.log());
  shift_.set_data(shift);
}

Distribution FlowImpl::forward(const Tensor& x) {
  const auto scope = Pass::current().enter(*this);
  if (shift_.numel() == 0) build(x);
  return as_own(distribution(x));
}

Distribution FlowImpl::distribution(const Tensor& x) const {
  require(shift_.numel() > 0, "Flow: it has no values yet; build the model first");
  return dist::NormalizingFlow(maps(flows::affine_map("Flow", shift_, log_scale_)), {}, context_for(x));
}

PosteriorFlowImpl::PosteriorFlowImpl(const FlowOptions& options)
    : BuiltIn(or_default_steps<flows::InverseAutoregressive>(options, 2)) {
  adopt_steps();
}

Distribution PosteriorFlowImpl::forward(const Distribution& input) {
  require(!stands_for_tensor(input),
          "PosteriorFlow: the input is a tensor; put a distribution layer, such as IndependentNormal, before it");
  const bool is_loose = input.event_shape().empty() && input.batch_shape().size() > 1;
  const Distribution base = is_loose ? dist::Independent(input, 1) : input;
  if (base.event_shape().size() != 1) refuse("PosteriorFlow: the input is {}; its events must be vectors", input);
  const Tensor context = options().conditional() ? at::cat({base.mean(), base.stddev()}, -1) : Tensor();
  if (!std::ranges::all_of(options().steps(), [](const auto& step) { return step->is_built(); }))
    build_steps({base.event_shape().front(), base.options()}, context);
  return dist::NormalizingFlow(maps(), base, context);
}

}  // namespace credence::layers
