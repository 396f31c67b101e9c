#include <credence/distributions/count_noise.h>
#include <credence/distributions/zipf.h>
#include <credence/math/scalar_functions.h>

namespace credence::dist {

namespace {

struct LogZeta {
  double value;
  double slope;  ///< with respect to s
};

/// The log of the sum of (q + j)^-s over j >= 0, by Euler and Maclaurin's formula. ATen's has no gradient in s.
LogZeta hurwitz_log_zeta(double s, double q) {
  constexpr int kTerms = 12;
  // B(2k) / (2k)!
  constexpr std::array kWeights{1.0 / 12,       -1.0 / 720,     1.0 / 30240,
                                -1.0 / 1209600, 1.0 / 47900160, -691.0 / 1307674368000};
  const double a = q + kTerms;
  double rest = (a / (s - 1)) + 0.5;
  double rest_slope = -a / ((s - 1) * (s - 1));
  double rising = s / a;
  double harmonic = 1 / s;
  for (double next = s + 1; const double weight : kWeights) {
    rest += weight * rising;
    rest_slope += weight * rising * harmonic;
    rising *= next / a * (next + 1) / a;
    harmonic += (1 / next) + (1 / (next + 1));
    next += 2;
  }
  // All relative to the first term, which is left out of `sum`.
  double sum = 0;
  double slope = 0;
  for (int j = 1; j <= kTerms; ++j) {
    const double log_ratio = std::log1p(j / q);
    const double term = std::exp(-s * log_ratio);
    if (term == 0) break;
    sum += j < kTerms ? term : term * rest;
    slope += term * (j < kTerms ? -log_ratio : rest_slope - (log_ratio * rest));
  }
  return {std::log1p(sum) - (s * std::log(q)), (slope / (1 + sum)) - std::log(q)};
}

Tensor log_zeta_slope(const Tensor& s, const Tensor& q) {
  const auto curvature = [](const math::Scalars& v) {
    const double h = 1e-5 * std::min(v[0] - 1, 1.0);
    return (hurwitz_log_zeta(v[0] + h, v[1]).slope - hurwitz_log_zeta(v[0] - h, v[1]).slope) / (2 * h);
  };
  return math::map_scalars(
      [](const math::Scalars& v) { return hurwitz_log_zeta(v[0], v[1]).slope; }, {s, q},
      [curvature](size_t, const std::vector<Tensor>& in, const Tensor&) { return math::map_scalars(curvature, in); });
}

/// `q` must carry no gradient.
Tensor log_zeta(const Tensor& s, const Tensor& q) {
  return math::map_scalars(
      [](const math::Scalars& v) { return hurwitz_log_zeta(v[0], v[1]).value; }, {s, q},
      [](size_t, const std::vector<Tensor>& in, const Tensor&) { return log_zeta_slope(in[0], in[1]); });
}

Tensor log_zeta(const Tensor& s) { return log_zeta(s, at::ones({}, s.options())); }

}  // namespace

Zipf::Zipf(const Operand& power, Validate validate) : Counting("Zipf", {power}) {
  if (validate == Validate::kNo) return;
  require_all((this->power() > 1).logical_and(this->power() < kInfinity), name(), "power", this->power(),
              "it must be finite and above 1");
}

Tensor Zipf::moment(double order) const {
  const auto finite = [order](const Tensor& s) { return (log_zeta(s - order) - log_zeta(s)).exp(); };
  return where_inside(power() > order + 1, power(), order + 2, finite, kInfinity);
}

Tensor Zipf::variance() const { return moment(2) - at::where(power() > 3, mean(), 0).square(); }

Tensor Zipf::entropy() const { return log_zeta(power()) - power() * log_zeta_slope(power(), at::ones({}, options())); }

Tensor Zipf::draw(at::IntArrayRef shape, const Generator& generator) const {
  return zipf_noise(power(), like(shape), generator);
}

Tensor Zipf::log_mass(const Tensor& k) const { return at::addcmul(-log_zeta(power()), power(), k.log(), -1); }

Tensor Zipf::log_tail(const Tensor& k, TailSide side) const {
  const Tensor above = log_zeta(power(), k + 1) - log_zeta(power());
  return side == TailSide::kAbove ? above : math::log1m_exp(above);
}

}  // namespace credence::dist
