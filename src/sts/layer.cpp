#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/normal.h>

#include "model/series.h"
#include "sts/forecast.h"

namespace credence::sts {
namespace {

/// The `total` rows of `copies` runs over the same steps, from step `first` on.
Steps steps_by_copy(const SumImpl& model, int64_t first, const Tensor& input, int64_t total, int64_t copies) {
  return {steps_of(first, total / copies, {}, model.series().options()).index,
          regressors_by_copy(model, input, copies)};
}

/// [copies, draws, ..., steps] as [draws, rows, ...]. Without regressors, the copies are alike and were left out.
Tensor by_row(const SumImpl& model, const Tensor& each, int64_t copies) {
  const Tensor all = model.reads_regressors() ? each : math::expand_front(each, {copies});
  return all.movedim(-1, 2).movedim(1, 0).flatten(1, 2);
}

}  // namespace

Distribution SumImpl::forward(const Tensor& x) {
  Pass& pass = Pass::current();
  const Tensor input = x.dim() == 1 ? x.unsqueeze(1) : x;
  if (pass.purpose == Pass::Purpose::kBuild) {
    const auto scope = pass.enter(*this);
    const Tensor& targets = pass.targets.defined() ? pass.targets : pass.observed.front();
    take(series_.dim() == 1 && series_.numel() > 0 && targets.dim() == 2 ? targets.squeeze(1) : targets, input);
    drop_draws();
  }
  require_series(*this, "forward");
  require(!reads_regressors() || (input.dim() > 0 && input.sizes().slice(1) == regressors_.sizes().slice(1)),
          "Sum: the input has shape {}; after the steps it must have {}", x.sizes(), regressors_.sizes().slice(1));
  if (Recall::takes(input) || pass.is_loss() || pass.purpose == Pass::Purpose::kBuild) return scoring(input);

  const int64_t length = series_.size(0);
  const Tensor recalled = Recall::past();
  const int64_t past_copies = recalled.defined() ? pass.copies : 1;
  const Outlook outlook(
      *this, steps_by_copy(*this, 0, recalled.defined() ? recalled : regressors_, length * past_copies, past_copies),
      steps_by_copy(*this, length, input, input.size(0), pass.copies));
  const Tensor mean = by_row(*this, outlook.mean, pass.copies);
  const Tensor& noise = outlook.assembly.noise_variance();
  const Tensor signal = noise.defined() ? outlook.variance - noise.unsqueeze(-1) : outlook.variance;
  return as_own(mixed_normals(*this, mean, by_row(*this, outlook.variance, pass.copies))
                    .annotated({.function = mixed_normals(*this, mean, by_row(*this, signal, pass.copies))}));
}

/// The steps are not independent, so the distribution gives only the targets' shape, and its annotation their density.
Distribution SumImpl::scoring(const Tensor& x) const {
  const Pass& pass = Pass::current();
  require(pass.repeats == 1, "Sum: importance_samples is {}; the steps of a series cannot be weighted one by one",
          pass.repeats);
  const auto terms = [this, x, copies = pass.copies](const Tensor& targets) {
    const Tensor y = targets.unflatten(0, {copies, -1}).movedim(1, -1).unsqueeze(1).unsqueeze(-1);
    const Assembly assembly(Structure(*this), present_values(*this), working_options(*this));
    const Tensor each = assembly.over(steps_by_copy(*this, 0, x, x.size(0), copies)).pointwise_log_prob(y);
    return each.squeeze(1).movedim(-1, 1).flatten(0, 1).to(series_.scalar_type());
  };
  const Tensor zeros = at::zeros({}, series_.options()).expand(concatenate({x.sizes().front()}, batch_of(*this)));
  return as_own(Distribution(dist::Normal(zeros, 1, Validate::kNo)).annotated({.expected_log_prob = terms}));
}

}  // namespace credence::sts
