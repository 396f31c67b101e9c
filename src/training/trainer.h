#pragma once

#include "training/feed.h"
#include "training/fit_start.h"

namespace credence {

/// The epochs of `fit`, on a model that the feed has built. `shuffler` also seeds the layers' draws.
History train(const Model& model, torch::optim::Optimizer& optimizer, Feed& feed, const FitOptions& options,
              const at::Generator& shuffler, FitStart start);

void check_kl_weight(double weight);

}  // namespace credence
