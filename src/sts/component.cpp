#include <credence/distributions/log_normal.h>
#include <credence/distributions/normal.h>
#include <credence/distributions/transformed.h>
#include <credence/distributions/uniform.h>

#include "sts/pieces.h"

namespace credence::sts {

Unknown Unknown::scale(const Parameter& parameter, const Tensor& typical) {
  return {parameter, Role::kScale, typical, typical, dist::LogNormal(typical.log(), 2, Validate::kNo)};
}

Unknown Unknown::correlation(const Parameter& parameter, const Tensor& start) {
  const Tensor one = at::ones_like(start);
  return {parameter, Role::kCorrelation, start, one, dist::Uniform(-one, one, Validate::kNo)};
}

Unknown Unknown::real(const Parameter& parameter, const Tensor& start, const Tensor& unit, const Tensor& width) {
  // Inference works on the base of a transformed prior, and so in the same units for any series.
  const dist::Normal base(at::zeros_like(start), width / unit, Validate::kNo);
  return {parameter, Role::kReal, start, unit, dist::Transformed(base, bijectors::Scale(unit))};
}

Tensor intercept_size(const Units& units) {
  Tensor size = units.spread.hypot(units.mean);
  const Tensor& x = units.regressors;
  if (!x.defined()) return size;
  const Tensor spread = deviation(x, -2);
  const Tensor distances = at::where(is_spread(spread, root_mean_square(x, -2)), x.mean(-2) / spread, 0);
  return size.hypot(units.spread * distances.square().sum(-1).sqrt());
}

Units units_of(const Tensor& series, const Tensor& regressors) {
  const auto plain = [](const Tensor& x) { return x.defined() ? x.detach().to(at::kCPU, at::kDouble) : x; };
  Units units{.series = plain(series), .regressors = plain(regressors), .mean{}, .spread{}, .mean_change{}, .change{}};
  const Tensor size = root_mean_square(units.series, -1);
  const Tensor spread = deviation(units.series, -1);
  const Tensor changes = units.series.diff();
  const Tensor change = deviation(changes, -1);
  units.mean = units.series.nanmean(-1);
  units.spread = at::where(is_spread(spread, size), spread, at::where(size > 0, size, 1));
  units.mean_change = changes.nanmean(-1).nan_to_num();
  units.change = at::where(is_spread(change, size), change, units.spread);
  return units;
}

Values Component::typical(const Values& draws) const {
  return draws.map([](const Tensor& all) { return std::get<0>(all.median(0)); });
}

}  // namespace credence::sts
