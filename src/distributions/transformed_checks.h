#pragma once

#include <credence/bijectors/bijector.h>
#include <credence/distributions/distribution.h>

// Which pairs of a base and a bijector Transformed takes.
namespace credence::dist {

bool is_affine(const Bijector& bijector);

void refuse_outside_domain(const Distribution& base, const Bijector& bijector);

/// Whether the base has masses on whole numbers. Any other masses are refused.
bool has_masses(const Distribution& base);

void refuse_tied_elements(const Distribution& base, const Bijector& bijector);

}  // namespace credence::dist
