#include <ATen/ATen.h>
#include <credence/core/random.h>
#include <credence/math/scalar_functions.h>
#include <credence/math/special.h>
#include <credence/math/stirling.h>
#include <credence/replay/primitives.h>
#include <torch/csrc/jit/frontend/tracer.h>

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <boost/math/tools/fraction.hpp>
#include <cmath>
#include <limits>

namespace credence::math {
namespace {

namespace policies = boost::math::policies;
using Quiet =
    policies::policy<policies::domain_error<policies::ignore_error>, policies::pole_error<policies::ignore_error>,
                     policies::overflow_error<policies::ignore_error>,
                     policies::evaluation_error<policies::ignore_error>,
                     policies::rounding_error<policies::ignore_error>, policies::promote_double<false>>;
using Arguments = std::vector<Tensor>;

constexpr double kHuge = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
/// Below this Boost's value has lost digits to underflow, and a tail expansion converges in a few terms.
constexpr double kTail = 1e-280;

double log_gamma(double x) { return boost::math::lgamma(x, Quiet()); }

/// b0 + a1 / (b1 + a2 / (b2 + ...)), where term(k) gives (ak, bk).
template <class Term>
double continued_fraction(const Term& term) {
  struct Terms {
    using result_type = std::pair<double, double>;
    const Term& term;
    double k = 0;
    result_type operator()() { return term(k++); }
  } terms{term};
  std::uintmax_t most_terms = 10'000;
  return boost::math::tools::continued_fraction_b(terms, std::numeric_limits<double>::epsilon(), most_terms);
}

/// log P(a, x) by its series, from log x.
double log_gamma_series(double a, double log_x) {
  const double x = std::exp(log_x);
  double sum = 1;
  for (double term = 1, k = 1; term > 1e-17 * sum; ++k) sum += term *= x / (a + k);
  return (a * log_x) - x - log_gamma(a + 1) + std::log(sum);
}

template <bool kUpper>
double log_incomplete_gamma(double a, double x) {
  if (!(a > 0) || std::isnan(x)) return kNotANumber;
  if (x <= 0 || x == kHuge) return (x <= 0) == kUpper ? 0 : -kHuge;
  // Boost overflows in tgamma(a) here, where P is far below the least double.
  if (x < 1e-8 && a > 100) return kUpper ? 0 : log_gamma_series(a, std::log(x));
  const auto tail = [&](bool upper) {
    return upper ? boost::math::gamma_q(a, x, Quiet()) : boost::math::gamma_p(a, x, Quiet());
  };
  const double value = tail(kUpper);
  if (value > 0.5) return std::log1p(-tail(!kUpper));
  if (value > kTail) return std::log(value);
  if (!kUpper) return log_gamma_series(a, std::log(x));
  const double fraction = continued_fraction([&](double k) { return std::pair(k * (a - k), x + (2 * k) + 1 - a); });
  return (a * std::log(x)) - x - log_gamma(a) - std::log(fraction);
}

double log_incomplete_beta(double a, double b, double x, double y) {
  if (!(a > 0 && b > 0) || std::isnan(x)) return kNotANumber;
  if (x <= 0 || y <= 0) return x <= 0 ? -kHuge : 0;
  // Boost forms 1 - x itself, so it gets the smaller of the two.
  const auto tail = [&](bool upper) {
    const auto [p, q, z] = x < y ? std::tuple(a, b, x) : std::tuple(b, a, y);
    return upper == (x < y) ? boost::math::ibetac(p, q, z, Quiet()) : boost::math::ibeta(p, q, z, Quiet());
  };
  const double value = tail(false);
  if (value > 0.5) return std::log1p(-tail(true));
  if (value > kTail) return std::log(value);
  const double fraction = continued_fraction([&](double k) {
    const double m = std::floor(k / 2);
    const double top = k == 2 * m ? m * (b - m) : -(a + m) * (a + b + m);
    return std::pair(top * x / ((a + k - 1) * (a + k)), 1.0);
  });
  return (a * std::log(x)) + (b * std::log(y)) + log_gamma(a + b) - log_gamma(a + 1) - log_gamma(b) -
         std::log(fraction);
}

/// The slope of a smooth function of a shape parameter, by a sixth-order central difference: about 11 digits. Such a
/// function changes over a distance of about min(a, sqrt(a)).
template <class Function>
double shape_slope(const Function& f, double a) {
  const double h = 0.005 * std::min(a, std::sqrt(a));
  if (std::isinf(f(a))) return 0;
  return ((45 * (f(a + h) - f(a - h))) - (9 * (f(a + (2 * h)) - f(a - (2 * h)))) + f(a + (3 * h)) - f(a - (3 * h))) /
         (60 * h);
}

/// The same for the log of a tail. Near zero that changes as quickly as an exponential, so the opposite tail is used.
template <class Own, class Opposite>
double tail_slope(const Own& own, const Opposite& opposite, double a) {
  const double value = own(a);
  if (value < -0.5) return shape_slope(own, a);
  return -shape_slope(opposite, a) * std::exp(opposite(a) - value);
}

/// d log x / d a at a fixed P(a, x), from log x.
double log_quantile_slope(const Scalars& s) {
  const auto [a, log_x] = std::tie(s[0], s[1]);
  const double x = std::exp(log_x);
  if (!(a > 0) || !std::isfinite(log_x)) return 0;
  if (x < a + 3 + std::sqrt(a) && a < 1e4) {
    // Differentiating the series term by term needs no other special function, and holds where x underflows.
    double sum = 1;
    double slope = 0;
    for (double term = 1, harmonic = 0, k = 1; term > 1e-17 * sum; ++k) {
      const double inverse = 1 / (a + k);
      sum += term *= x * inverse;
      slope += term * (harmonic += inverse);
    }
    return ((sum * (boost::math::digamma(a + 1, Quiet()) - log_x)) + slope) / a;
  }
  const bool upper = x > a;
  const auto log_tail = [&](double shape) {
    return upper ? log_incomplete_gamma<true>(shape, x) : log_incomplete_gamma<false>(shape, x);
  };
  return (upper ? 1 : -1) * shape_slope(log_tail, a) * std::exp(log_tail(a) - ((a * log_x) - x - log_gamma(a)));
}

/// The density at x, divided by exp(log_divisor); zero outside the support.
Tensor gamma_density(const Tensor& a, const Tensor& x, const Tensor& log_divisor) {
  return at::where((x > 0).logical_and(x < kHuge), (log_gamma_kernel(a, x, x.log()) - x.log() - log_divisor).exp(), 0);
}

Tensor beta_density(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y, const Tensor& log_divisor) {
  const Tensor left = x.log();
  const Tensor right = y.log();
  return at::where((x > 0).logical_and(y > 0), (log_beta_kernel(a, b, left - right) - left - right - log_divisor).exp(),
                   0);
}

template <bool kUpper>
Tensor incomplete_gamma(const Tensor& a, const Tensor& x) {
  const auto slope = [](const Scalars& s) {
    return tail_slope([&](double shape) { return log_incomplete_gamma<kUpper>(shape, s[1]); },
                      [&](double shape) { return log_incomplete_gamma<!kUpper>(shape, s[1]); }, s[0]);
  };
  return map_scalars([](const Scalars& s) { return log_incomplete_gamma<kUpper>(s[0], s[1]); }, {a, x},
                     [slope](size_t index, const Arguments& in, const Tensor& result) {
                       return index == 0 ? map_scalars(slope, in)
                                         : (kUpper ? -1 : 1) * gamma_density(in[0], in[1], result);
                     });
}

template <bool kUpper>
Tensor gamma_inverse(const Tensor& a, const Tensor& p) {
  const auto inverse = [](const Scalars& s) {
    if (!(s[0] > 0 && s[1] >= 0 && s[1] <= 1)) return kNotANumber;
    return kUpper ? boost::math::gamma_q_inv(s[0], s[1], Quiet()) : boost::math::gamma_p_inv(s[0], s[1], Quiet());
  };
  return map_scalars(inverse, {a, p}, [](size_t index, const Arguments& in, const Tensor& x) {
    return index == 0 ? x * map_scalars(log_quantile_slope, {in[0], x.log()})
                      : (kUpper ? -1 : 1) / gamma_density(in[0], x, at::zeros_like(x));
  });
}

/// Of log I_x(a, b), with respect to a or b.
Tensor beta_shape_slope(size_t index, const Arguments& in) {
  const auto by_a = [](const Scalars& s) {
    return tail_slope([&](double a) { return log_incomplete_beta(a, s[1], s[2], s[3]); },
                      [&](double a) { return log_incomplete_beta(s[1], a, s[3], s[2]); }, s[0]);
  };
  const auto by_b = [](const Scalars& s) {
    return tail_slope([&](double b) { return log_incomplete_beta(s[0], b, s[2], s[3]); },
                      [&](double b) { return log_incomplete_beta(b, s[0], s[3], s[2]); }, s[1]);
  };
  return index == 0 ? map_scalars(by_a, in) : map_scalars(by_b, in);
}

/// Beyond this logit, I_x(a, b) or its complement equals its leading term.
constexpr double kFarLogit = 60;

double beta_logit_quantile(const Scalars& s) {
  const auto [a, b, p] = std::tie(s[0], s[1], s[2]);
  if (!(a > 0 && b > 0 && p >= 0 && p <= 1)) return kNotANumber;
  const double log_normalizer = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
  if (const double t = (std::log(p) + std::log(a) + log_normalizer) / a; t < -kFarLogit) return t;
  if (const double t = -(std::log1p(-p) + std::log(b) + log_normalizer) / b; t > kFarLogit) return t;
  double y = 0;
  const double x = boost::math::ibeta_inv(a, b, p, &y, Quiet());
  return std::log(x) - std::log(y);
}

/// The partial derivatives of t = logit(x) at a fixed p = I_x(a, b).
Tensor beta_logit_partial(size_t index, const Arguments& in, const Tensor& t) {
  const Tensor& a = in[0];
  const Tensor& b = in[1];
  const Tensor log_density = log_beta_kernel(a, b, t);
  if (index == 2) return (-log_density).exp();
  const Tensor slope = beta_shape_slope(index, {a, b, t.sigmoid(), at::sigmoid(-t)});
  const Tensor middle = -slope * (in[2].log() - log_density).exp();
  const Tensor both = (a + b).digamma();
  const Tensor left = (index == 0 ? (a + 1).digamma() - both - t : b.digamma() - both) / a;
  const Tensor right = (index == 0 ? both - a.digamma() : both - (b + 1).digamma() - t) / b;
  return at::where(t < -kFarLogit, left, at::where(t > kFarLogit, right, middle));
}

}  // namespace

Tensor log_beta(const Tensor& a, const Tensor& b) { return a.lgamma() + b.lgamma() - (a + b).lgamma(); }

// ATen's polygamma is off by 5e-10 at this order.
Tensor trigamma(const Tensor& a) { return at::special_zeta(2, a); }

Tensor log_gamma_p(const Tensor& a, const Tensor& x) { return incomplete_gamma<false>(a, x); }
Tensor log_gamma_q(const Tensor& a, const Tensor& x) { return incomplete_gamma<true>(a, x); }
Tensor gamma_p_inverse(const Tensor& a, const Tensor& p) { return gamma_inverse<false>(a, p); }
Tensor gamma_q_inverse(const Tensor& a, const Tensor& q) { return gamma_inverse<true>(a, q); }

Tensor log_beta_inc(const Tensor& a, const Tensor& b, const Tensor& x, const Tensor& y) {
  return map_scalars(
      [](const Scalars& s) { return log_incomplete_beta(s[0], s[1], s[2], s[3]); }, {a, b, x, y.detach()},
      [](size_t index, const Arguments& in, const Tensor& result) {
        return index < 2 ? beta_shape_slope(index, in) : beta_density(in[0], in[1], in[2], in[3], result);
      });
}

Tensor beta_inc_inverse(const Tensor& a, const Tensor& b, const Tensor& p) {
  const auto inverse = [](const Scalars& s) {
    return s[0] > 0 && s[1] > 0 && s[2] >= 0 && s[2] <= 1 ? boost::math::ibeta_inv(s[0], s[1], s[2], Quiet())
                                                          : kNotANumber;
  };
  return map_scalars(inverse, {a, b, p}, [](size_t index, const Arguments& in, const Tensor& x) {
    const Tensor density = beta_density(in[0], in[1], x, 1 - x, at::zeros_like(x));
    return index == 2 ? 1 / density : -in[2] * beta_shape_slope(index, {in[0], in[1], x, 1 - x}) / density;
  });
}

Tensor beta_inc_inverse_logit(const Tensor& a, const Tensor& b, const Tensor& p) {
  return map_scalars(beta_logit_quantile, {a, b, p}, beta_logit_partial);
}

Tensor gamma_noise(const Tensor& concentration, const Tensor& like, const Generator& generator) {
  // An exported file has only ATen's sampler.
  if (torch::jit::tracer::isTracing()) return at::_standard_gamma(concentration.expand_as(like));
  const auto single = [](ScalarRandom& random, const Scalars& s) {
    return std::max<double>(random.gamma(s[0]), std::numeric_limits<float>::min());
  };
  const auto wide = [](ScalarRandom& random, const Scalars& s) {
    return std::max(random.gamma(s[0]), std::numeric_limits<double>::min());
  };
  const Tensor draw =
      sample_scalars(like.scalar_type() == at::kDouble ? +wide : +single, like, {concentration}, generator);
  return with_gradient(draw, {concentration}, [](size_t, const Arguments& in, const Tensor& x) {
    return x * map_scalars(log_quantile_slope, {in[0], x.log()});
  });
}

Tensor log_gamma_noise(const Tensor& concentration, const Tensor& like, const Generator& generator) {
  if (torch::jit::tracer::isTracing())  // Gamma(a) is Gamma(a + 1) U^(1 / a)
    return gamma_noise(concentration + 1, like, generator).log() + replay::uniform_like(like).log() / concentration;
  const Tensor draw = sample_scalars([](ScalarRandom& random, const Scalars& s) { return random.log_gamma(s[0]); },
                                     like, {concentration}, generator);
  return with_gradient(draw, {concentration}, [](size_t, const Arguments& in, const Tensor& log_x) {
    return map_scalars(log_quantile_slope, {in[0], log_x});
  });
}

}  // namespace credence::math
