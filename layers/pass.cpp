#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/layers/pass.h>
#include <credence/math/functions.h>

#include <utility>

namespace credence {
namespace {

thread_local Pass* current_pass = nullptr;

}  // namespace

Pass::Pass(Purpose purpose, Generator generator)
    : purpose(purpose), generator(std::move(generator)), previous_(std::exchange(current_pass, this)) {}

Pass::~Pass() { current_pass = previous_; }

Pass& Pass::current() {
  if (current_pass != nullptr) return *current_pass;
  thread_local Pass outermost(Purpose::kForward);  // makes itself current
  return outermost;
}

void Pass::add_row_kl(const torch::nn::Module& layer, const Tensor& kl) {
  if (is_loss()) row_terms.push_back({&layer, math::sum_last(kl, std::max<int64_t>(kl.dim() - 1, 0))});
}

void Pass::observe(Distribution output, std::function<Tensor(const Tensor&)> expected_log_prob) {
  if (is_loss()) observation = {std::move(output), std::move(expected_log_prob)};
}

Tensor Pass::once(const void* owner, const std::function<Tensor()>& make) {
  if (purpose == Purpose::kForward) return make();
  Tensor& drawn = drawn_[owner];
  if (!drawn.defined()) drawn = make();
  return drawn;
}

Draw Pass::sample_ahead(const Distribution& distribution) {
  Draw draw = distribution.sample_and_log_prob({}, generator);
  if (is_loss()) ahead_.emplace(distribution, draw.value);
  return draw;
}

Tensor Pass::sample(const Distribution& distribution) {
  if (is_loss() && at::GradMode::is_enabled() && !distribution.is_reparameterized() && distribution.requires_grad()) {
    refuse(
        "a draw from {} carries no gradient, so the layers up to it would not learn from what follows. Use a "
        "reparameterised distribution, put layers::Mean after it, or freeze those layers",
        distribution.name());
  }
  const bool is_drawn = ahead_ && &ahead_->first.family() == &distribution.family();
  const Tensor value = is_drawn ? ahead_->second : distribution.sample({}, generator);
  if (is_drawn) ahead_.reset();
  return value.is_floating_point() ? value : value.to(distribution.options().dtype());
}

}  // namespace credence
