#include <credence/distributions/truncated_normal.h>
#include <credence/math/fixed_rules.h>
#include <credence/replay/primitives.h>

namespace credence::dist {
namespace {

/// A normal's restriction to an interval, in units of the scale and measured from the anchor, the point of the interval
/// that is nearest to loc. Nothing in these terms grows with the distance into a tail. Since any anchor gives the same
/// results, it carries no gradient.
struct NormalSection {
  NormalSection(const TruncatedNormal& normal, const Tensor& low, const Tensor& high)
      : scale(normal.scale()), anchor(at::minimum(at::maximum(normal.loc(), low), high).detach()) {
    const Tensor reach = 40 * scale.detach();  // where the density underflows
    depth = (anchor - normal.loc()) / scale;
    left = at::minimum(anchor - low, reach) / scale;
    right = at::minimum(high - anchor, reach) / scale;
  }
  explicit NormalSection(const TruncatedNormal& normal) : NormalSection(normal, normal.low(), normal.high()) {}

  /// The log of the density at x over that at the anchor.
  [[nodiscard]] Tensor log_height(const Tensor& x) const {
    const Tensor t = (x - anchor) / scale;
    return t * (t * -0.5 - depth);
  }
  [[nodiscard]] Tensor mass() const { return side_mass(depth, right) + side_mass(-depth, left); }

  /// The integral of exp(-c t - t^2 / 2) over [0, w]. c may be negative only if w is zero.
  static Tensor side_mass(const Tensor& c, const Tensor& w) {
    const Tensor narrow = w * (1 + c.abs()) < 0.02;
    const Tensor h = at::where(narrow, w, 0) / 2;
    const Tensor u = ((c + h) * h).square();
    const Tensor v = h * h;
    const Tensor about_middle =
        2 * h * (-h * (c + h / 2)).exp() * (1 + (u - v) / 6 + (u * u - 6 * u * v + 3 * v * v) / 120);
    const Tensor start = at::where(narrow, 0, c);
    const Tensor whole = math::scaled_normal_tail(-start).exp() * std::sqrt(2 * std::numbers::pi);
    return at::where(narrow, about_middle, whole * -log_share_beyond(start, w).expm1());
  }

  /// log P(Z > c + w | Z > c), for c >= 0.
  static Tensor log_share_beyond(const Tensor& c, const Tensor& w) {
    return math::scaled_normal_tail(-c - w) - math::scaled_normal_tail(-c) - w * (c + w / 2);
  }

  /// Offsets from the anchor, and their probabilities. Closed forms for the moments cancel in a tail; sums do not.
  [[nodiscard]] math::FixedRule rule() const {
    const Tensor reach = (80 / (depth.abs() + (depth * depth + 80).sqrt())).detach();  // where the height is exp(-40)
    const Tensor from = -at::minimum(left, reach).unsqueeze(-1);
    const auto [nodes, weights] = math::tanh_sinh_rule(depth.options());
    const Tensor t = from + (at::minimum(right, reach).unsqueeze(-1) - from) * nodes;
    const Tensor masses = weights * (t * (t * -0.5 - depth.unsqueeze(-1))).exp();
    return {t, masses / masses.sum(-1, /*keepdim=*/true)};
  }

  /// The offset of a quantile, by inverting the normal cdf from the nearer end.
  [[nodiscard]] Tensor shallow_quantile(const Tensor& p) const {
    // Each tail at the quantile is a mean of those at the bounds, in which nothing cancels.
    const auto tails = [](const Tensor& z) {
      const Tensor is_left = z < 0;
      const Tensor lesser = at::erfc(at::where(is_left, -z, z) * (1 / std::numbers::sqrt2)) * 0.5;
      const Tensor greater = 1 - lesser;
      return std::pair(at::where(is_left, lesser, greater), at::where(is_left, greater, lesser));
    };
    const auto [below_low, above_low] = tails(depth - left);
    const auto [below_high, above_high] = tails(depth + right);
    const Tensor rest = 1 - p;
    const Tensor below = at::addcmul(rest * below_low, p, below_high);
    const Tensor above = at::addcmul(rest * above_low, p, above_high);
    const Tensor lower = below < above;
    const Tensor z = at::special_ndtri(at::where(lower, below, above));
    return at::where(lower, z, -z) - depth;
  }

  /// The same for |depth| >= 5, where that cdf may underflow. Newton's method starts within 4%, so three steps do.
  [[nodiscard]] Tensor deep_quantile(const Tensor& p) const {
    const Tensor rightward = depth > 0;
    const Tensor behind = at::where(rightward, left, right);  // zero, but with a gradient
    const Tensor c = depth.abs() - behind;
    const Tensor passed = at::where(rightward, p, 1 - p);
    const Tensor ahead = at::where(rightward, 1 - p, p);
    const Tensor drop = -(ahead + passed * log_share_beyond(c, left + right).exp()).log();
    Tensor t = 2 * drop / (c + (c * c + 2 * drop).sqrt());
    for (int step = 0; step < 3; ++step) {
      t = t +
          (log_share_beyond(c, t) + drop) * math::scaled_normal_tail(-c - t).exp() * std::sqrt(2 * std::numbers::pi);
    }
    return at::where(rightward, t - behind, behind - t);
  }

  Tensor scale;
  Tensor anchor;
  Tensor depth;  ///< from loc to the anchor
  Tensor left;   ///< from the anchor to each bound
  Tensor right;
};

}  // namespace

Support TruncatedNormal::support() const {
  const Tensor has_low = low() > -kInfinity;
  const Tensor has_high = high() < kInfinity;
  if (replay::holds(has_low.logical_and(has_high))) return Support::between(low(), high());
  if (replay::holds(has_low.logical_and(~has_high))) return Support::above(low());
  if (replay::holds(has_high.logical_and(~has_low))) return Support::below(high());
  if (replay::holds(~has_low.logical_or(has_high))) return Support::real();
  return {"interval", std::nullopt, low(), high()};
}

Tensor TruncatedNormal::mean() const {
  const NormalSection section(*this);
  const auto [t, probabilities] = section.rule();
  return section.anchor + scale() * (probabilities * t).sum(-1);
}

Tensor TruncatedNormal::variance() const {
  const auto [t, probabilities] = NormalSection(*this).rule();
  return scale().square() * (probabilities * (t - (probabilities * t).sum(-1, /*keepdim=*/true)).square()).sum(-1);
}

Tensor TruncatedNormal::entropy() const {
  const NormalSection section(*this);
  const auto [t, probabilities] = section.rule();
  return (section.mass() * scale()).log() + (probabilities * t * (t / 2 + section.depth.unsqueeze(-1))).sum(-1);
}

ContinuousFamily::Interval TruncatedNormal::interval() const {
  const Tensor near = mode();
  return {low(), high(), (at::maximum(low(), near - scale()) + at::minimum(high(), near + scale())) / 2, true, true};
}

Tensor TruncatedNormal::inner_log_density(const Tensor& x) const {
  const NormalSection section(*this);
  return section.log_height(x) - (section.mass() * scale()).log();
}

Tensor TruncatedNormal::log_tail(const Tensor& x, bool upper) const {
  const NormalSection whole(*this);
  const Tensor log_mass = whole.mass().log();
  const auto share = [&](const NormalSection& part) {
    return part.mass().log() + whole.log_height(part.anchor) - log_mass;
  };
  const Tensor below = share({*this, low(), x});
  const Tensor above = share({*this, x, high()});
  return upper ? math::finer_tail(above, below) : math::finer_tail(below, above);
}

Tensor TruncatedNormal::inner_quantile(const Tensor& p) const {
  const NormalSection section(*this);
  const Tensor is_shallow = section.depth.abs() < 5;
  Tensor t;
  if (replay::surely(is_shallow)) {
    t = section.shallow_quantile(p);
  } else {
    NormalSection shallow = section;
    NormalSection deep = section;
    shallow.depth = at::where(is_shallow, section.depth, 0);
    deep.depth = at::where(is_shallow, 50, section.depth);
    t = at::where(is_shallow, shallow.shallow_quantile(p), deep.deep_quantile(p));
  }
  return at::addcmul(section.anchor, scale(), t).clamp(low(), high());
}

}  // namespace credence::dist
