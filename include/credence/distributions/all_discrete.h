#pragma once

#include <credence/distributions/bernoulli.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/deterministic.h>
