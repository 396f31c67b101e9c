#include <ATen/ATen.h>
#include <c10/util/Type.h>
#include <credence/core/error.h>
#include <credence/distributions/distribution.h>
#include <credence/math/functions.h>

#include <algorithm>

namespace credence {
namespace {

/// Values of the batch's shape stand for events of one element, as targets do in fit. Broadcasting would pair each
/// with every member of the batch.
Operand with_event(const Family& family, const Operand& value) {
  if (value.is_number() || family.event_shape() != Shape{1} || !value.tensor().defined()) return value;
  const Tensor tensor = value.tensor();
  return tensor.dim() == 1 && tensor.sizes() == at::IntArrayRef(family.batch_shape()) ? tensor.unsqueeze(-1) : tensor;
}

void check_sample_shape(const Family& family, at::IntArrayRef shape) {
  if (std::ranges::all_of(shape, [](int64_t size) { return size >= 0; })) return;
  refuse("{}.sample: shape is {}; no size may be negative", family.name(), shape);
}

}  // namespace

Family::Family(Shape batch_shape, Shape event_shape, std::vector<Tensor> parameters)
    : batch_shape_(std::move(batch_shape)), event_shape_(std::move(event_shape)), parameters_(std::move(parameters)) {
  require(!parameters_.empty(), "a distribution needs at least one parameter tensor, which sets its dtype and device");
}

void Family::replace(Shape batch_shape, std::vector<Tensor> parameters) {
  batch_shape_ = std::move(batch_shape);
  parameters_ = std::move(parameters);
}

bool Family::requires_grad() const { return std::ranges::any_of(parameters_, &Tensor::requires_grad); }

void Family::lacks(std::string_view method) const { refuse("{} has no {}()", name(), method); }

Tensor Family::checked(std::string_view method, const Operand& value) const {
  Tensor tensor = value.tensor();
  if (!tensor.defined()) refuse("{}.{}: the value is an undefined tensor", name(), method);
  const size_t rank = tensor.dim();
  const size_t event_rank = event_shape_.size();
  if (rank < event_rank || tensor.sizes().slice(rank - event_rank) != at::IntArrayRef(event_shape_) ||
      !broadcast_shapes(tensor.sizes().slice(0, rank - event_rank), batch_shape_)) {
    refuse(
        "{}.{}: the value has shape {}; it must end in the event shape {}, after sizes that broadcast with the batch "
        "shape {}",
        name(), method, tensor.sizes(), event_shape_, batch_shape_);
  }
  // A distribution made of plain numbers follows the value's dtype.
  const bool follows = batch_shape_.empty() && event_rank == 0 && parameters_.front().dim() == 0;
  return follows && !value.is_number() && tensor.is_floating_point() ? tensor : value.to(options());
}

Tensor Family::sample(at::IntArrayRef shape, const Generator& generator) const {
  check_sample_shape(*this, shape);
  return draw(shape, generator);
}

Draw Family::sample_and_log_prob(at::IntArrayRef shape, const Generator& generator) const {
  check_sample_shape(*this, shape);
  return draw_with_density(shape, generator);
}

Draw Family::draw_with_density(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor value = draw(shape, generator);
  return {value, log_prob(value)};
}

Tensor Family::log_prob(const Operand& value) const {
  return log_density(checked("log_prob", with_event(*this, value)));
}

Tensor Family::summed_log_density(const Tensor& value, int64_t dims) const {
  return math::sum_last(log_density(value), dims);
}

Tensor Family::cdf(const Operand& value) const {
  return event_shape_.empty() ? probability_below(checked("cdf", value)) : marginals().cdf(with_event(*this, value));
}

Tensor Family::log_cdf(const Operand& value) const {
  return event_shape_.empty() ? log_below(checked("log_cdf", value)) : marginals().log_cdf(with_event(*this, value));
}

Tensor Family::log_survival(const Operand& value) const {
  return event_shape_.empty() ? log_above(checked("log_survival", value))
                              : marginals().log_survival(with_event(*this, value));
}

Tensor Family::log_above(const Tensor& value) const { return math::log1m_exp(log_below(value)); }

Tensor Family::probability_below(const Tensor& value) const { return log_below(value).exp(); }

Tensor Family::quantile(const Operand& probability) const {
  if (!event_shape_.empty()) return marginals().quantile(probability);
  const Tensor p = checked("quantile", probability);
  require_all((p >= 0).logical_and(p <= 1), name() + ".quantile", "probability", p, "it must lie in [0, 1]");
  return value_at(p);
}

Tensor Family::stddev() const { return variance().sqrt(); }

Distribution Family::marginals() const { lacks("marginals"); }

Distribution Distribution::expand(const Shape& batch_shape) const {
  if (batch_shape == this->batch_shape()) return *this;
  if (broadcast_shapes(this->batch_shape(), batch_shape) != batch_shape) {
    refuse("{}.expand: the batch shape {} does not broadcast to {}", name(), this->batch_shape(), batch_shape);
  }
  const size_t rank = this->batch_shape().size();
  return map_batch([&](const Tensor& t) { return t.expand(concatenate(batch_shape, t.sizes().slice(rank))); });
}

Distribution Distribution::to(const at::TensorOptions& options) const {
  const at::TensorOptions wanted = this->options().merge_in(options);
  if (this->options().dtype() == wanted.dtype() && this->options().device() == wanted.device()) return *this;
  return map_batch([&](const Tensor& parameter) { return parameter.to(wanted); });
}

void Distribution::refuse_cast(const std::type_info& wanted) const {
  refuse("Distribution.as: it is {}, not {}", name(), c10::demangle(wanted.name()));
}

std::string format_as(const Distribution& distribution) {
  return fmt::format("{}(batch {}, event {})", distribution.name(), distribution.batch_shape(),
                     distribution.event_shape());
}

std::ostream& operator<<(std::ostream& stream, const Distribution& distribution) {
  return stream << format_as(distribution);
}

}  // namespace credence
