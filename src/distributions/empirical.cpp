#include <credence/distributions/empirical.h>
#include <credence/distributions/guards.h>
#include <credence/distributions/logits.h>

namespace credence::dist {

namespace {

Shape empirical_event(const Tensor& samples, int64_t event_ndims) {
  require(samples.defined(), "Empirical: samples is an undefined tensor");
  const int64_t axis = samples.dim() - 1 - event_ndims;
  require(event_ndims >= 0 && axis >= 0 && samples.sizes()[axis] > 0,
          "Empirical: samples has shape {}; it must hold at least one sample before its {} event dimensions",
          samples.sizes(), event_ndims);
  return samples.sizes().slice(axis + 1).vec();
}

}  // namespace

Empirical::Empirical(const Tensor& samples, int64_t event_ndims, Validate validate)
    : Parametric("Empirical", unify("Empirical", {samples}), {event_ndims + 1}, empirical_event(samples, event_ndims)) {
  if (validate == Validate::kYes) require_finite(name(), "samples", this->samples());
}

Support Empirical::support() const {
  return {"finite set", std::nullopt, samples().amin(axis()), samples().amax(axis())};
}

Tensor Empirical::covariance() const {
  if (rank() != 1) lacks("covariance");
  const Tensor offsets = centred();
  return offsets.mT().matmul(offsets) / size();
}

Tensor Empirical::mode() const { return pick(multiplicities().argmax(-1)); }

Tensor Empirical::pick(const Tensor& index) const {
  return look_up(samples().movedim(axis(), -1), math::unsqueeze_back(index, rank()));
}

Tensor Empirical::count_below(const Tensor& x, bool or_equal) const {
  // Each member's values go along a last dimension, beside its sorted samples.
  const Tensor values = over_batch(x.detach());
  const int64_t leading = values.dim() - std::ssize(batch_shape());
  const at::IntArrayRef batch = values.sizes().slice(leading);
  const int64_t count = c10::multiply_integers(values.sizes().slice(0, leading));
  const Tensor sorted = std::get<0>(samples().detach().sort(-1)).expand(concatenate(batch, {size()})).contiguous();
  const Tensor rows = values.reshape(concatenate({count}, batch)).movedim(0, -1).contiguous();
  return at::searchsorted(sorted, rows, false, or_equal).movedim(-1, 0).reshape(values.sizes());
}

Tensor Empirical::count_at(const Tensor& x) const {
  if (rank() == 0) return count_below(x, true) - count_below(x, false);
  return (samples() == x.unsqueeze(axis())).flatten(-rank()).all(-1).sum(-1);
}

Tensor Empirical::log_share(const Tensor& count, const Tensor& x) const {
  const Tensor otherwise = log_impossible(x, rank());
  return at::where(otherwise.isnan(), otherwise, share(count).log());
}

Tensor Empirical::draw(at::IntArrayRef shape, const Generator& generator) const {
  const Tensor level = uniform_noise(at::zeros({}, options().dtype(at::kDouble)).expand_as(like(shape)), generator);
  return pick((level * size()).floor().clamp_max(size() - 1).to(at::kLong)).detach();
}

Tensor Empirical::log_density(const Tensor& x) const { return log_share(count_at(x), x); }
Tensor Empirical::log_below(const Tensor& x) const { return log_share(count_below(x, true), x); }
Tensor Empirical::log_above(const Tensor& x) const { return log_share(size() - count_below(x, true), x); }

Tensor Empirical::value_at(const Tensor& p) const {
  // The slack keeps a level of k / n at the k-th sample in spite of rounding.
  const Tensor position = (p.to(at::kDouble) * (static_cast<double>(size()) * (1 - (4 * epsilon_of(p))))).ceil();
  return look_up(std::get<0>(samples().sort(-1)), (position - 1).clamp_min(0).to(at::kLong));
}

}  // namespace credence::dist
