#pragma once

#include <credence/joint/evaluator.h>
#include <credence/parameters/part.h>
#include <torch/arg.h>
#include <torch/nn/pimpl.h>

namespace credence::surrogates {

struct StartOptions {
  /// Whether to search, by L-BFGS, for the place and the units of each coordinate. Without that, the surrogate starts
  /// at the posterior's starting point, in units of 1 and with standard deviations of 0.1.
  TORCH_ARG(bool, search) = true;
  /// Variables without starting values start within this distance of zero.
  TORCH_ARG(double, radius) = 2;
  /// If the model declares rows, the search reads only this many, chosen at random.
  TORCH_ARG(std::optional<int64_t>, rows);
  TORCH_ARG(Replay, replay) = Replay::kYes;
  TORCH_ARG(Generator, generator);
};

/// A trainable distribution over a posterior's unconstrained vector z. Its parameters describe (z - origin) / unit, so
/// that one learning rate suits every coordinate. Derive from Copyable<YourImpl, Surrogate>, and call declare_frame()
/// in reset().
class Surrogate : public Part {
 public:
  /// Gives it its first values. vi() does this if need be.
  void build(const Posterior& posterior, const StartOptions& options = {});
  /// The same, about `centre` [D] with standard deviations of `spread` times `units` [D].
  void build(const Tensor& centre, const Tensor& units, double spread = 1);

  [[nodiscard]] int64_t dimension() const { return origin.numel(); }
  /// Over z. Short-lived: it refers to the parameters.
  [[nodiscard]] virtual Distribution distribution() const = 0;

  /// How many standard normal numbers make one draw.
  [[nodiscard]] virtual int64_t noise_size() const { return dimension(); }
  /// Draws [n, D] and their log densities [n], from noise [n, noise_size()]. The gradient of the log densities may
  /// leave out the score, whose mean is zero.
  [[nodiscard]] Draw transform(const Tensor& noise) const;

  /// Moves the origin and units to where the distribution now lies, and leaves it as it is.
  virtual void recentre();

  Tensor origin;        ///< [D]
  Tensor unit;          ///< [D]
  Parameter loc;        ///< [D]
  Parameter log_scale;  ///< [D]; empty if there is no noise

 protected:
  void declare_frame(bool has_scale = true);
  void require_built() const;

  /// Gives its other parameters their first values.
  virtual void build_rest() {}
  /// What transform() gives, for (z - origin) / unit.
  [[nodiscard]] virtual Draw standardised_draws(const Tensor& noise) const = 0;

 private:
  bool has_scale_ = true;
};

/// The holder of, or a shared pointer to, any surrogate.
class Handle {
 public:
  template <std::derived_from<Surrogate> S>
  Handle(std::shared_ptr<S> surrogate) : surrogate_(std::move(surrogate)) {}
  template <std::derived_from<Surrogate> S>
  Handle(const torch::nn::ModuleHolder<S>& holder) : surrogate_(holder.ptr()) {}

  /// Refuses a null pointer.
  Surrogate& operator*() const;
  Surrogate* operator->() const { return &**this; }
  /// For save() and load().
  [[nodiscard]] torch::nn::Module& module() const { return (**this).module(); }

 private:
  std::shared_ptr<Surrogate> surrogate_;
};

}  // namespace credence::surrogates
