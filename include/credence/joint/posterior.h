#pragma once

#include <credence/joint/joint.h>

namespace credence {

/// A variable that inference must find, and its place in the vector of unconstrained values.
struct Site {
  std::string name;
  Shape shape;
  Shape unconstrained_shape;
  int64_t offset = 0;
  int64_t size = 0;
};

/// The two parts of a log density, as scalars.
struct LogTerms {
  Tensor prior;       ///< of the free variables, with the Jacobian of the map from unconstrained space
  Tensor likelihood;  ///< of the pinned variables, and the added terms
};

/// What every inference algorithm takes: a density, up to its evidence, over one float64 vector z of unconstrained
/// reals on the CPU. A cheap immutable handle.
class Posterior {
 public:
  /// What Joint::pin gives.
  Posterior(Joint model, const Values& observed, const Values& start = {});
  /// A bare log density of one variable "x", shaped like `start`, from which inference starts. It counts as likelihood.
  Posterior(std::function<Tensor(const Tensor&)> log_density, const Tensor& start);

  [[nodiscard]] int64_t dimension() const;
  [[nodiscard]] const std::vector<Site>& sites() const;
  [[nodiscard]] const Joint& model() const;
  [[nodiscard]] const Values& observed() const;
  /// What the model passes to Trace::rows, or 0.
  [[nodiscard]] int64_t rows() const;
  /// False if a variable has a flat prior, so that there are no prior draws, and a model has no evidence.
  [[nodiscard]] bool has_proper_prior() const;
  /// True if it was made from a bare log density, which has no prior but does have an integral.
  [[nodiscard]] bool is_bare_density() const;

  /// The same, with these values of some or all free variables as the place where inference starts.
  [[nodiscard]] Posterior starting_at(const Values& values) const;
  /// A point [D] with a finite density and gradient: the given starting values, and for the other variables uniform
  /// in (-radius, radius), tried up to 100 times. Throws NumericalError, naming the site, if there is none.
  [[nodiscard]] Tensor start(const Generator& generator = {}, double radius = 2) const;

  // Formulas of one point z [D]. They run eagerly, have gradients, and may be recorded as part of a larger step.
  // `rows` are the indices of a minibatch.
  [[nodiscard]] Tensor log_density(const Tensor& z, const Tensor& rows = {}) const;
  [[nodiscard]] LogTerms log_terms(const Tensor& z, const Tensor& rows = {}) const;

  // Of many points [..., D], replayed and without gradients. The results have the same leading dimensions.
  /// The free variables and the deterministic sites.
  [[nodiscard]] Values constrain(const Tensor& points) const;
  /// -inf where the model refuses a point.
  [[nodiscard]] Tensor log_density_at(const Tensor& points) const;
  [[nodiscard]] LogTerms log_terms_at(const Tensor& points) const;
  /// For each pinned variable, the log density of each of its independent parts.
  [[nodiscard]] Values pointwise_log_likelihood(const Tensor& points) const;

  /// The inverse of constrain(), from values of every free variable. Other names are ignored.
  [[nodiscard]] Tensor unconstrain(const Values& values) const;
  /// Likewise from values of every free variable: new draws of the pinned ones, in their pinned shapes.
  [[nodiscard]] Values sample_predictive(const Values& values, const Generator& generator = {}) const;
  /// [count, D].
  [[nodiscard]] Tensor sample_prior(int64_t count, const Generator& generator = {}) const;
  /// The name of an element of z, such as "beta[2]".
  [[nodiscard]] std::string coordinate_name(int64_t index) const;

 private:
  struct State;

  /// Those of the free variables, and their leading shape.
  [[nodiscard]] std::pair<Values, Shape> free_values(const Values& values) const;

  std::shared_ptr<const State> state_;
};

}  // namespace credence
