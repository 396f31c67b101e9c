#pragma once

#include <credence/core/operand.h>
#include <credence/distributions/support.h>

#include <functional>
#include <memory>
#include <string>
#include <typeinfo>

namespace credence {

class Distribution;
struct Annotation;

struct Draw {
  Tensor value;
  Tensor log_prob;
};

/// Gets a parameter whose leading dimensions are the whole batch shape, and may change only those.
using BatchMap = std::function<Tensor(const Tensor&)>;

/// The base of every distribution: an immutable batch of independent distributions of one family.
///
/// A draw has shape sample + batch + event. log_prob() takes a value that ends in the event shape and whose other
/// dimensions broadcast with the batch shape; it gives -inf outside the support. Moments have shape batch + event.
/// A method that a family lacks throws std::invalid_argument.
class Family {
 public:
  virtual ~Family() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] const Shape& batch_shape() const { return batch_shape_; }
  [[nodiscard]] const Shape& event_shape() const { return event_shape_; }
  /// The tensors that it was made from.
  [[nodiscard]] const std::vector<Tensor>& parameters() const { return parameters_; }
  [[nodiscard]] at::TensorOptions options() const { return parameters_.front().options(); }
  [[nodiscard]] bool requires_grad() const;

  [[nodiscard]] Tensor sample(at::IntArrayRef shape = {}, const Generator& generator = {}) const;
  [[nodiscard]] Draw sample_and_log_prob(at::IntArrayRef shape = {}, const Generator& generator = {}) const;
  [[nodiscard]] Tensor log_prob(const Operand& value) const;
  /// Of each element of the event on its own, as are quantile(), variance() and stddev().
  [[nodiscard]] Tensor cdf(const Operand& value) const;
  [[nodiscard]] Tensor log_cdf(const Operand& value) const;
  /// log P(X > value).
  [[nodiscard]] Tensor log_survival(const Operand& value) const;
  /// The least value at which the cdf reaches `probability`.
  [[nodiscard]] Tensor quantile(const Operand& probability) const;

  [[nodiscard]] virtual Support support() const { lacks("support"); }
  [[nodiscard]] virtual Tensor mean() const { lacks("mean"); }
  [[nodiscard]] virtual Tensor variance() const { lacks("variance"); }
  [[nodiscard]] virtual Tensor stddev() const;
  /// batch + [d, d], for an event of shape [d].
  [[nodiscard]] virtual Tensor covariance() const { lacks("covariance"); }
  [[nodiscard]] virtual Tensor mode() const { lacks("mode"); }
  [[nodiscard]] virtual Tensor entropy() const { lacks("entropy"); }

  /// Whether gradients flow through sample() to every parameter.
  [[nodiscard]] virtual bool is_reparameterized() const { return false; }
  /// Whether the methods depend on nothing but their arguments and parameters, so that `fit` may replay them.
  [[nodiscard]] virtual bool is_pure() const { return false; }

  /// The same family with its batch sliced, repeated or reshaped. `map` sees the parameters in a fixed order.
  [[nodiscard]] virtual Distribution map_batch(const BatchMap& map) const = 0;
  /// The distributions of the event's elements, with batch shape batch + event.
  [[nodiscard]] virtual Distribution marginals() const;
  /// log_prob() of an unchecked value, summed over the last `dims` batch dimensions.
  [[nodiscard]] virtual Tensor summed_log_density(const Tensor& value, int64_t dims) const;

 protected:
  Family(Shape batch_shape, Shape event_shape, std::vector<Tensor> parameters);
  void replace(Shape batch_shape, std::vector<Tensor> parameters);

  // The formulas. Their arguments have been checked and converted.
  [[nodiscard]] virtual Tensor draw(at::IntArrayRef shape, const Generator& generator) const = 0;
  [[nodiscard]] virtual Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const;
  [[nodiscard]] virtual Tensor log_density(const Tensor& value) const = 0;
  // For scalar events, at any real value, infinities included. The others have defaults in terms of log_below(); that
  // of value_at() is a search, which is exact but slow.
  [[nodiscard]] virtual Tensor log_below(const Tensor& /*value*/) const { lacks("cdf"); }
  [[nodiscard]] virtual Tensor log_above(const Tensor& value) const;
  [[nodiscard]] virtual Tensor probability_below(const Tensor& value) const;
  [[nodiscard]] virtual Tensor value_at(const Tensor& probability) const;

  /// The quantile `x` of a density at `probability`, found without a gradient, with the one that cdf(x) = p implies.
  [[nodiscard]] Tensor with_quantile_gradient(const Tensor& x, const Tensor& probability) const;

  [[noreturn]] void lacks(std::string_view method) const;

 private:
  [[nodiscard]] Tensor checked(std::string_view method, const Operand& value) const;

  Shape batch_shape_;
  Shape event_shape_;
  std::vector<Tensor> parameters_;
};

/// A cheap handle to any distribution. Family describes the methods.
class Distribution {
 public:
  template <std::derived_from<Family> F>
  Distribution(F family) : family_(std::make_shared<const F>(std::move(family))) {}

  template <class F>
  [[nodiscard]] bool is() const {
    return dynamic_cast<const F*>(family_.get()) != nullptr;
  }
  /// Throws std::invalid_argument if it is of another family.
  template <class F>
  [[nodiscard]] F as() const {
    if (!is<F>()) refuse_cast(typeid(F));
    return static_cast<const F&>(*family_);
  }
  [[nodiscard]] const Family& family() const { return *family_; }

  [[nodiscard]] std::string name() const { return family_->name(); }
  [[nodiscard]] const Shape& batch_shape() const { return family_->batch_shape(); }
  [[nodiscard]] const Shape& event_shape() const { return family_->event_shape(); }
  [[nodiscard]] const std::vector<Tensor>& parameters() const { return family_->parameters(); }
  [[nodiscard]] at::TensorOptions options() const { return family_->options(); }
  [[nodiscard]] bool requires_grad() const { return family_->requires_grad(); }
  [[nodiscard]] bool is_reparameterized() const { return family_->is_reparameterized(); }
  [[nodiscard]] bool is_pure() const { return family_->is_pure(); }

  [[nodiscard]] Tensor sample(at::IntArrayRef shape = {}, const Generator& generator = {}) const {
    return family_->sample(shape, generator);
  }
  [[nodiscard]] Draw sample_and_log_prob(at::IntArrayRef shape = {}, const Generator& generator = {}) const {
    return family_->sample_and_log_prob(shape, generator);
  }
  [[nodiscard]] Tensor log_prob(const Operand& value) const { return family_->log_prob(value); }
  [[nodiscard]] Tensor cdf(const Operand& value) const { return family_->cdf(value); }
  [[nodiscard]] Tensor quantile(const Operand& probability) const { return family_->quantile(probability); }
  [[nodiscard]] Tensor log_cdf(const Operand& value) const { return family_->log_cdf(value); }
  [[nodiscard]] Tensor log_survival(const Operand& value) const { return family_->log_survival(value); }
  [[nodiscard]] Support support() const { return family_->support(); }
  [[nodiscard]] Tensor mean() const { return family_->mean(); }
  [[nodiscard]] Tensor variance() const { return family_->variance(); }
  [[nodiscard]] Tensor stddev() const { return family_->stddev(); }
  [[nodiscard]] Tensor covariance() const { return family_->covariance(); }
  [[nodiscard]] Tensor mode() const { return family_->mode(); }
  [[nodiscard]] Tensor entropy() const { return family_->entropy(); }
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const { return family_->map_batch(map); }
  /// Itself, if its event is a scalar.
  [[nodiscard]] Distribution marginals() const { return event_shape().empty() ? *this : family_->marginals(); }

  /// With its batch broadcast to `batch_shape`, without copying.
  [[nodiscard]] Distribution expand(const Shape& batch_shape) const;
  /// With its parameters in this dtype and on this device.
  [[nodiscard]] Distribution to(const at::TensorOptions& options) const;

  /// What the layer that made it had to say; see layers/annotation.h. Copies of the handle keep it, and nothing else.
  [[nodiscard]] const Annotation& annotation() const;
  [[nodiscard]] Distribution annotated(Annotation annotation) const;

 private:
  [[noreturn]] void refuse_cast(const std::type_info& wanted) const;

  std::shared_ptr<const Family> family_;
  std::shared_ptr<const Annotation> annotation_;
};

/// The family and its shapes, as fmt prints it.
std::string format_as(const Distribution& distribution);
std::ostream& operator<<(std::ostream& stream, const Distribution& distribution);

}  // namespace credence
