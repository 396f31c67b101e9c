#pragma once

#include <credence/credence.h>

namespace credence::bench {

/// A step's cost does not depend on the values, so the data are random.
struct Workload {
  Sequential model;
  std::function<Tensor(int64_t)> make_x;
  std::function<Tensor(const Tensor&)> make_y;
};

inline Workload make_workload(const std::string& name, int64_t size) {
  using namespace layers;
  const auto gp = [size](int64_t outputs) { return GPOptions(outputs).inducing(size); };
  const auto columns = [](int64_t count) {
    return [count](int64_t rows) { return torch::randn({rows, count}, torch::kDouble); };
  };
  const auto unrelated = [](const Tensor& x) { return torch::randn({x.size(0), 1}, torch::kDouble); };
  if (name == "motor") {
    return {Sequential(LatentVariable(1), GP(gp(1)), GP(gp(1).mean(means::Identity())),
                       GaussianLikelihood(GaussianLikelihoodOptions(0.01).trainable(false))),
            columns(1), unrelated};
  }
  if (name == "spiral") {
    return {Sequential(GaussianMixture(size)), [](int64_t rows) { return 0.4 * torch::randn({rows, 2}); },
            [](const Tensor&) { return Tensor(); }};
  }
  if (name == "flow") {
    FlowOptions options;
    for (int i = 0; i < 4; ++i) options.add(flows::SplineAutoregressive(flows::NetworkOptions().hidden({size, size})));
    return {Sequential(Flow(options)), [](int64_t rows) { return torch::randn({rows, 8}); },
            [](const Tensor&) { return Tensor(); }};
  }
  if (name == "dgp")
    return {Sequential(GP(gp(8).mean(means::Identity())), GP(gp(1)), GaussianLikelihood()), columns(8), unrelated};
  return {Sequential(Dense(size), torch::nn::ReLU(), Dense(32), IndependentNormal(16), KLDivergence(), Dense(size),
                     torch::nn::ReLU(), Dense(784), IndependentBernoulli(784)),
          [](int64_t rows) { return torch::empty({rows, 784}).bernoulli_(0.3); }, [](const Tensor& x) { return x; }};
}

}  // namespace credence::bench
