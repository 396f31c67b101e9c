#pragma once

#include <credence/distributions/distribution.h>

#include <map>

namespace credence::test {

/// A row of the table that every distribution test runs over. A file in reference/ has at least two cases under the
/// same name. The first two have parameters of equal shapes, and any mix of their parameters is valid.
struct FamilyRow {
  enum Trait : unsigned {
    kAtoms = 1U,          // scalar, with point masses that are not just the integers of its support
    kMovingSupport = 2U,  // the support depends on a parameter, so the score's mean is not zero
    kRejection = 4U,      // a draw is not a smooth function of the parameters at a fixed seed
    kHeavyTails = 8U,     // the draws have no fourth moment
    kQuadrature = 16U,    // each member of a batch costs a numerical integral
  };

  std::string name;
  Distribution (*make)(const std::vector<Tensor>& parameters);
  unsigned traits = 0;
  /// The parameters that have no gradient, such as counts.
  std::vector<size_t> fixed{};
  /// Beside any looser tolerance, a comment gives its cause.
  double tolerance = 1e-10;
  double float32_tolerance = 2e-5;
};

std::vector<FamilyRow> continuous_families();
std::vector<FamilyRow> discrete_families();
std::vector<FamilyRow> multivariate_families();
std::vector<FamilyRow> combined_families();

/// All of them.
std::vector<FamilyRow> family_table();

/// The named tensors of one case, with "parameters" apart.
struct ReferenceCase {
  std::vector<Tensor> parameters;
  std::map<std::string, Tensor> values;
};

/// Reads from the working directory, which must be the repository's root.
std::vector<ReferenceCase> reference_cases(const std::string& name);

}  // namespace credence::test
