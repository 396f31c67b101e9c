#pragma once

#include <credence/layers/gaussian_likelihood.h>
