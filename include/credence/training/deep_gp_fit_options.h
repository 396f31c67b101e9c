#pragma once

#include <credence/training/fit.h>

namespace credence {

/// Settings that train a deep_gp() well on this many rows. They rely on standardised data.
FitOptions deep_gp_fit_options(int64_t rows);

}  // namespace credence
