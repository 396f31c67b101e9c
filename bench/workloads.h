#pragma once

#include <credence/credence.h>

namespace credence::bench {

/// The data are random. Only the zeros among them, and after a ReLU, bear on a step's cost.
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
  const auto singles = [](int64_t count) { return [count](int64_t rows) { return torch::randn({rows, count}); }; };
  const auto unrelated = [](const Tensor& x) { return torch::randn({x.size(0), 1}, x.options()); };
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
    return {Sequential(Flow(options)), singles(8), [](const Tensor&) { return Tensor(); }};
  }
  if (name == "bnn") {
    return {Sequential(DenseVariational(size), torch::nn::Tanh(), DenseVariational(size), torch::nn::Tanh(),
                       DenseVariational(1), GaussianLikelihood()),
            singles(13), unrelated};
  }
  if (name == "mdn") {
    return {Sequential(Dense(size), torch::nn::Tanh(), Dense(size), torch::nn::Tanh(), Dense(35), MixtureNormal(5, 3)),
            singles(7), [](const Tensor& x) { return torch::randn({x.size(0), 3}, x.options()); }};
  }
  if (name == "matern") {
    return {Sequential(GP(gp(1).kernel(kernels::Matern52())), BernoulliLikelihood()), columns(5),
            [](const Tensor& x) { return torch::empty({x.size(0), 1}, x.options()).bernoulli_(0.4); }};
  }
  if (name == "dgp")
    return {Sequential(GP(gp(8).mean(means::Identity())), GP(gp(1)), GaussianLikelihood()), columns(8), unrelated};
  require(name == "vae", "there is no workload {:?}", name);
  return {Sequential(Dense(size), torch::nn::ReLU(), Dense(32), IndependentNormal(16), KLDivergence(), Dense(size),
                     torch::nn::ReLU(), Dense(784), IndependentBernoulli(784)),
          [](int64_t rows) { return torch::empty({rows, 784}).bernoulli_(0.3); }, [](const Tensor& x) { return x; }};
}

/// Builds the model to be compared with a peer's: with weights away from their starting values, some of which are zero,
/// and without the shifts, units and floors that the peers' formulas lack.
inline void prepare_for_peers(Sequential model, const Tensor& x, const Tensor& y) {
  model->build(x, y);
  const at::NoGradGuard no_grad;
  for (const Tensor& parameter : model->parameters()) {
    if (parameter.requires_grad()) parameter.add_(at::randn_like(parameter), x.size(1) > 100 ? 0.01 : 0.05);
  }
  for (const auto& buffer : model->named_buffers()) {
    if (buffer.key().ends_with("offset")) buffer.value().zero_();
    if (buffer.key().ends_with("floor")) buffer.value().fill_(1e-30);
    if (buffer.key().ends_with("units") || buffer.key().ends_with("jitter_scale")) buffer.value().fill_(1);
  }
}

/// Copies of the parameters and buffers, by name. Those of trainable parameters require gradients.
inline std::map<std::string, Tensor> copy_weights(const Sequential& model) {
  std::map<std::string, Tensor> copies;
  for (const auto& tensors : {model->named_parameters(), model->named_buffers()}) {
    for (const auto& each : tensors) copies[each.key()] = each->detach().clone().requires_grad_(each->requires_grad());
  }
  return copies;
}

}  // namespace credence::bench
