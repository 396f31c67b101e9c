#include <credence/layers/gaussian_likelihood.h>
#include <credence/layers/gplvm.h>
#include <credence/layers/standardize.h>

namespace credence {

Sequential bayesian_gplvm(layers::LatentVariableOptions latent, const layers::GPOptions& gp) {
  return Sequential(layers::LatentVariable(latent.keep_input(false)), layers::GP(gp), layers::GaussianLikelihood(),
                    layers::Destandardize());
}

}  // namespace credence
