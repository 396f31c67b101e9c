#pragma once

#include <credence/layers/pass.h>
#include <credence/parameters/part.h>
#include <torch/arg.h>
#include <torch/nn/pimpl.h>

namespace credence {

/// The base of our layers. A layer's forward() takes a tensor or a distribution and gives either. It gives its
/// parameters their values the first time that it runs, from the data that reach it.
class Layer : public Part {
 public:
  /// The KL divergence of what all rows share, unscaled. Undefined if there is none.
  [[nodiscard]] virtual Tensor global_kl() const { return {}; }
  /// As a model's last layer, refuses targets that it cannot explain.
  virtual void check_targets(const Tensor& /*targets*/) const {}
  /// For a layer that only adds noise or changes units: roughly what its input should be, for an output like `targets`.
  /// The layer before it starts from that. An undefined tensor says that there is no telling.
  [[nodiscard]] virtual std::optional<Tensor> input_for_targets(const Tensor& /*targets*/) const { return {}; }

 protected:
  /// Refuses an input whose last size is not `width`, if that is given, or that has no last size.
  void check_width(const Tensor& x, std::optional<int64_t> width = {}) const;
  /// `output`, marked as made by this layer, from the distribution `input` if there is one.
  [[nodiscard]] Distribution as_own(const Distribution& output, const Annotation& input = {}) const;
  /// `x` as it is, unless it holds integers; those take the layer's dtype.
  [[nodiscard]] Tensor as_real(const Tensor& x) const;
};

/// Marks a module or a function as pure: what it computes depends only on its arguments, on the contents of tensors,
/// and on draws from generators. It keeps no counters, and reads no tensor through a pointer. `fit` then replays it.
template <class T>
struct Pure {
  T value;
};

template <class T>
Pure<T> pure(T value) {
  return {std::move(value)};
}

/// The given prior, or else N(0, 1), over this event shape and in this dtype. A prior over fewer dimensions is
/// repeated.
Distribution match_prior(const std::optional<Distribution>& given, const Shape& event_shape,
                         const at::TensorOptions& options);

/// A distribution without a batch, once for each row of `x`. The row count does not enter a TorchScript trace.
Distribution for_each_row(const Distribution& distribution, const Tensor& x);

/// All that belongs to a row as one event, as in the loss.
Distribution one_event_for_each_row(const Distribution& distribution);

inline bool is_pure_prior(const std::optional<Distribution>& prior) { return !prior || prior->is_pure(); }

}  // namespace credence
