#pragma once

#include <credence/layers/continuous_likelihoods.h>
#include <credence/layers/discrete_likelihoods.h>
#include <credence/layers/gaussian_likelihood.h>
#include <credence/layers/quadrature_likelihood.h>
