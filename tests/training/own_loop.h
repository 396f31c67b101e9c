#pragma once

#include "support/models.h"

namespace credence::test {

inline bool was_replayed(const Loss& value) {
  return value.total.grad_fn() != nullptr && value.total.grad_fn()->name() == "ReplayedLossBackward";
}

/// A model with a term of each kind, noise from both generators, and running statistics.
struct OwnLoop {
  explicit OwnLoop(bool replay = true) : options(LossOptions().replay(replay)) {
    model->build(data.x, data.y);
    model->register_parameter("unused", at::ones({1}, at::kDouble));
    likelihood->variance.prior(dist::Gamma(2, 2));
  }

  Loss next(int64_t size = 8) {
    const Tensor rows = (at::arange(size) + calls++) % data.x.size(0);
    return counted(loss(model, {data.x.index_select(0, rows), data.y.index_select(0, rows), rows}, options));
  }
  Loss counted(Loss value) {
    replays += was_replayed(value) ? 1 : 0;
    keep({value.total, value.nll, value.kl.at(0).value, value.kl.at(1).value});
    seen.push_back(at::tensor({value.kl[0].value.requires_grad() * 1.0, value.kl[1].value.requires_grad() * 1.0}));
    return value;
  }
  void keep(const std::vector<Tensor>& tensors) {
    for (const Tensor& t : tensors) seen.push_back(t.defined() ? t.detach().flatten().clone() : at::full({1}, 99.0));
  }
  void update() {
    for (const Tensor& parameter : model->parameters()) {
      keep({parameter.grad()});
      if (parameter.grad().defined()) parameter.detach().sub_(parameter.grad().to_dense().clamp(-1, 1), 0.01);
    }
    model->zero_grad();
  }
  void steps(int count) {
    for (int i = 0; i < count; ++i) next().total.backward(), update();
  }
  /// All that the loop has seen, the running statistics, and where the generators stand.
  Tensor outcome() {
    keep(model->buffers());
    keep({at::rand({2}), at::rand({2}, options.generator())});
    return at::cat(seen);
  }

  bool is_seeded = (seed(0), true);
  Data data = make_data(20);
  layers::LatentVariable latent{1};
  torch::nn::Linear linear{4, 4};
  torch::nn::Dropout dropout{0.2};
  layers::DenseVariational dense{2};
  layers::GaussianLikelihood likelihood;
  Sequential model{latent, linear, torch::nn::BatchNorm1d(4), dropout, dense, likelihood};
  LossOptions options;
  Tensor outside = at::full({}, 0.5, at::kDouble);
  int64_t calls = 0;
  int replays = 0;
  std::vector<Tensor> seen;
};

}  // namespace credence::test
