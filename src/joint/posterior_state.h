#pragma once

#include <credence/joint/posterior.h>

#include "joint/walk.h"

namespace credence {

struct Posterior::State {
  Joint model;
  Values observed;
  Values start;
  bool is_bare_density = false;
  std::vector<Site> sites{};
  int64_t dimension = 0;
  int64_t rows = 0;
  size_t kept = 0;  ///< free variables and deterministic sites
  bool has_proper_prior = true;

  /// From the first four members.
  static std::shared_ptr<const State> surveyed(State state);
  /// Runs the model to fill in the others, and checks it.
  void survey();
  /// Runs the model, which must name every site.
  void run(Walk& walk) const;
  /// The point at which the free variables have the given values, and the others are uniform in (-radius, radius).
  [[nodiscard]] Tensor place(const Values& given, const Generator& generator, double radius) const;
  /// Why inference cannot start at z, if it cannot.
  [[nodiscard]] std::optional<std::string> objection(const Tensor& z) const;
  [[nodiscard]] std::string coordinate_name(int64_t index) const;
};

}  // namespace credence
