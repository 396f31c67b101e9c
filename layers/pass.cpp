#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/kl.h>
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
  if (is_loss()) row_terms.push_back({&layer, math::sum_last(kl, std::max<int64_t>(kl.dim() - 1, 0)), false});
}

void Pass::add_row_kl(const torch::nn::Module& layer, const Distribution& q, const Distribution& prior, int64_t loose) {
  if (!is_loss()) return;
  const Distribution whole = loose > 0 ? dist::Independent(q, loose) : q;
  if (const auto exact = repeats == 1 ? closed_form_kl(whole, prior) : std::nullopt) return add_row_kl(layer, *exact);
  if (!q.is_reparameterized() && repeats == 1) {  // refused if a gradient would be lost
    return add_row_kl(layer, kl_divergence(whole, prior, 1, generator));
  }
  const Draw draw = sample_ahead(q);
  add_row_kl(layer, math::sum_last(draw.log_prob, loose) - prior.log_prob(draw.value));
  row_terms.back().is_log_ratio = true;
}

std::shared_ptr<void> Pass::enter(const torch::nn::Module& layer) {
  const auto wanted = wanted_of.find(&layer);
  if (wanted == wanted_of.end()) return nullptr;
  const auto before = std::tuple(std::exchange(is_at_output, true), std::exchange(targets, wanted->second.targets),
                                 std::exchange(all_targets, wanted->second.all_targets));
  return {nullptr, [this, before](void*) { std::tie(is_at_output, targets, all_targets) = before; }};
}

Tensor Pass::draw_as(bool is_epistemic, const std::function<Tensor()>& make) {
  const auto restore = c10::make_scope_exit([this, before = is_drawing_epistemic_] { is_drawing_epistemic_ = before; });
  is_drawing_epistemic_ = is_drawing_epistemic_ || is_epistemic;
  return make();
}

Tensor Pass::once(const void* owner, const std::function<Tensor()>& make) {
  if (purpose == Purpose::kForward) return make();
  Tensor& drawn = drawn_[owner];
  if (!drawn.defined()) drawn = draw_as(true, make);
  return drawn;
}

Draw Pass::sample_ahead(const Distribution& distribution) {
  if (const auto earlier = ahead_.find(&distribution.family()); earlier != ahead_.end()) return earlier->second.second;
  Draw draw = distribution.sample_and_log_prob({}, generator);
  if (is_loss()) ahead_.try_emplace(&distribution.family(), distribution, draw);
  return draw;
}

Tensor Pass::sample(const Distribution& distribution) {
  if (is_loss() && at::GradMode::is_enabled() && !distribution.is_reparameterized() && distribution.requires_grad()) {
    refuse(
        "a draw from {} carries no gradient, so the layers up to it would not learn from what follows. Use a "
        "reparameterised distribution, put layers::Mean after it, or freeze those layers",
        distribution.name());
  }
  const Annotation& annotation = distribution.annotation();
  const Tensor value = draw_as(annotation.is_epistemic, [&] {
    if (const auto earlier = ahead_.extract(&distribution.family())) return earlier.mapped().second.value;
    return annotation.draw ? annotation.draw() : distribution.sample({}, generator);
  });
  return value.is_floating_point() ? value : value.to(distribution.options().dtype());
}

}  // namespace credence
