#pragma once

#include <credence/layers/deep_gp.h>
#include <credence/layers/gp.h>
#include <credence/layers/random_fourier_features.h>
