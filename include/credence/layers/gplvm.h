#pragma once

#include <credence/layers/gp.h>
#include <credence/layers/latent_variable.h>

namespace credence {

/// A Bayesian Gaussian process latent variable model: a LatentVariable in place of the input, the GP, whose outputs
/// are the data's columns, Gaussian noise and Destandardize. Train it with fit(model, y, y).
Sequential bayesian_gplvm(layers::LatentVariableOptions latent, const layers::GPOptions& gp);

}  // namespace credence
