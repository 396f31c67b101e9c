#pragma once

#include <ATen/ATen.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <functional>
#include <map>

namespace credence::bench {

/// The models of workloads.h in plain LibTorch, as one would write them without Credence: no checks, no retries, and
/// LibTorch's fused operations where it has them. They read Credence's weights by name.
class Plain {
 public:
  using Tensor = at::Tensor;
  /// Gives standard normal draws of a tensor's shape.
  using Noise = std::function<Tensor(const Tensor&)>;

  Plain(std::string name, std::map<std::string, Tensor> weights) : name_(std::move(name)), w_(std::move(weights)) {}

  [[nodiscard]] std::vector<Tensor> parameters() const {
    std::vector<Tensor> trained;
    for (const auto& [key, tensor] : w_) {
      if (tensor.requires_grad()) trained.push_back(tensor);
    }
    return trained;
  }

  /// The negative ELBO for each of `total` rows, from the batch of those with indices `rows`.
  [[nodiscard]] Tensor loss(const Tensor& x, const Tensor& y, const Tensor& rows, int64_t total,
                            const Noise& noise) const {
    const auto draw = [&](const Tensor& mean, const Tensor& scale) { return mean + scale * noise(mean); };
    if (name_ == "motor") {
      const Tensor loc = w("0.loc").index_select(0, rows);
      const Tensor scale = w("0.scale").index_select(0, rows).exp();
      const auto [h_mean, h_variance] = gp(1, at::cat({x, draw(loc, scale)}, 1));
      const Tensor h = draw(h_mean, h_variance.sqrt());
      const auto [mean, variance] = gp(2, h);
      return normal_loss(3, (y - mean - h).square() + variance) + normal_kl(loc, scale) / x.size(0) +
             (gp_kl(1) + gp_kl(2)) / total;
    }
    if (name_ == "dgp") {
      const auto [h_mean, h_variance] = gp(0, x);
      const auto [mean, variance] = gp(1, draw(x + h_mean, h_variance.sqrt()));
      return normal_loss(2, (y - mean).square() + variance) + (gp_kl(0) + gp_kl(1)) / total;
    }
    if (name_ == "vae") {
      const auto [loc, scale] = encode(x);
      const Tensor logits = decode(draw(loc, scale));
      return (at::binary_cross_entropy_with_logits(logits, y, {}, {}, at::Reduction::Sum) + normal_kl(loc, scale)) /
             x.size(0);
    }
    if (name_ == "bnn") {
      Tensor h = x;
      Tensor kl;
      for (const int layer : {0, 2, 4}) {
        const Tensor& loc = w(layer, "loc");
        const Tensor scale = at::softplus(w(layer, "scale"));
        h = draw(affine(h, loc), affine(h.square(), scale.square()).sqrt());
        if (layer < 4) h = h.tanh();
        kl = layer == 0 ? normal_kl(loc, scale) : kl + normal_kl(loc, scale);
      }
      return normal_loss(5, (y - h).square()) + kl / total;
    }
    if (name_ == "mdn") {
      const auto [logits, loc, scale] = mixture_head(x);
      return -mixture_density(y, logits, loc, scale.log()).mean();
    }
    if (name_ == "matern") {
      const auto [mean, variance] = gp(0, x);
      const auto [nodes, shares] = hermite(x.options());
      return gp_kl(0) / total - at::special_log_ndtr((2 * y - 1) * (mean + variance.sqrt() * nodes)).mv(shares).mean();
    }
    return -density(x).mean();
  }

  /// The mean and variance over the draws that `noise`, [draws, width], gives all rows; or the log density.
  [[nodiscard]] std::vector<Tensor> predict(const Tensor& x, const Tensor& noise) const {
    const auto with_draws = [](const Tensor& mean, const Tensor& scale, const Tensor& standard) {
      return at::addcmul(mean, scale, standard.unsqueeze(1)).flatten(0, 1);
    };
    const auto by_draw = [&](const Tensor& t) { return t.reshape({-1, x.size(0), t.size(-1)}); };
    const auto mixed = [&](const Tensor& mean, const Tensor& variance, int likelihood) -> std::vector<Tensor> {
      const Tensor centre = by_draw(mean).mean(0);
      return {centre,
              ((by_draw(mean) - centre).square() + by_draw(variance)).mean(0) + w(likelihood, "variance").exp()};
    };
    const auto bernoulli = [](const Tensor& p) { return std::vector{p, p * (1 - p)}; };
    if (name_ == "motor") {
      const Tensor latents = noise.slice(1, 0, 1).repeat_interleave(x.size(0), 0);
      const auto [h_mean, h_variance] = gp(1, at::cat({x.repeat({noise.size(0), 1}), latents}, 1));
      const Tensor h = with_draws(by_draw(h_mean), by_draw(h_variance.sqrt()), noise.slice(1, 1));
      const auto [mean, variance] = gp(2, h);
      return mixed(mean + h, variance, 3);
    }
    if (name_ == "dgp") {
      const auto [h_mean, h_variance] = gp(0, x);
      const auto [mean, variance] = gp(1, with_draws(x + h_mean, h_variance.sqrt(), noise));
      return mixed(mean, variance, 2);
    }
    if (name_ == "vae") {
      const auto [loc, scale] = encode(x);
      return bernoulli(by_draw(decode(with_draws(loc, scale, noise)).sigmoid()).mean(0));
    }
    if (name_ == "bnn") {
      Tensor h = x;
      int64_t used = 0;
      for (const int layer : {0, 2, 4}) {
        const Tensor& loc = w(layer, "loc");
        const Tensor standard = noise.narrow(1, used, loc.numel()).unflatten(1, loc.sizes());
        const Tensor weights = loc + at::softplus(w(layer, "scale")) * standard;
        used += loc.numel();
        h = h.matmul(weights.slice(1, 0, -1)) + weights.slice(1, -1);
        if (layer < 4) h = h.tanh();
      }
      return mixed(h, at::zeros_like(h), 5);
    }
    if (name_ == "mdn") {
      const auto [logits, loc, scale] = mixture_head(x);
      const Tensor shares = logits.softmax(1).unsqueeze(2);
      const Tensor mean = (shares * loc).sum(1);
      return {mean, (shares * (scale.square() + (loc - mean.unsqueeze(1)).square())).sum(1)};
    }
    if (name_ == "matern") {
      const auto [mean, variance] = gp(0, x);
      return bernoulli(at::special_ndtr(mean * (variance + 1).rsqrt()));
    }
    return {density(x)};
  }

 private:
  static constexpr double kLogTwoPi = 1.8378770664093453;

  [[nodiscard]] const Tensor& w(const std::string& key) const { return w_.at(key); }
  [[nodiscard]] const Tensor& w(int layer, std::string_view key) const { return w(fmt::format("{}.{}", layer, key)); }

  [[nodiscard]] Tensor dense(int layer, const Tensor& x) const {
    return at::linear(x, w(layer, "weight"), w(layer, "bias"));
  }

  /// The last row of `weights` is the bias.
  static Tensor affine(const Tensor& x, const Tensor& weights) {
    return at::addmm(weights[-1], x, weights.slice(0, 0, -1));
  }

  static Tensor normal_kl(const Tensor& loc, const Tensor& scale) {
    return (0.5 * (loc.square() + scale.square() - 1) - scale.log()).sum();
  }

  [[nodiscard]] Tensor normal_loss(int likelihood, const Tensor& squared_errors) const {
    const Tensor& log_variance = w(likelihood, "variance");
    return 0.5 * (squared_errors.mean() / log_variance.exp() + log_variance + kLogTwoPi).sum();
  }

  /// The nodes and weights of the 20-point rule for a standard normal, by Golub and Welsch.
  [[nodiscard]] std::pair<Tensor, Tensor> hermite(const at::TensorOptions& options) const {
    if (!rule_.first.defined()) {
      const auto [nodes, vectors] = at::linalg_eigh(at::arange(1, 20, at::kDouble).sqrt().diag(-1));
      rule_ = {nodes.to(options), vectors[0].square().to(options)};
    }
    return rule_;
  }

  /// A whitened sparse GP's means and variances, both [rows, outputs].
  [[nodiscard]] std::pair<Tensor, Tensor> gp(int layer, const Tensor& x) const {
    const Tensor lengthscales = w(layer, "kernel.lengthscales").exp();
    const Tensor variance = w(layer, "kernel.variance").exp();
    const Tensor z = w(layer, "inducing_points") / lengthscales;
    const Tensor norms = z.square().sum(1, true);
    const auto covariance = [&](const Tensor& scaled) {
      const Tensor squares = at::addmm(norms + scaled.square().sum(1), z, scaled.t(), 1, -2);
      if (name_ != "matern") return variance * (-0.5 * squares).exp();
      const Tensor s = (5 * squares).clamp_min(1e-12).sqrt();
      return variance * (1 + s + squares * (5.0 / 3)) * (-s).exp();
    };
    const double jitter = x.scalar_type() == at::kDouble ? 1e-6 : 1e-4;
    const Tensor lower = at::linalg_cholesky(covariance(z) + jitter * at::eye(z.size(0), z.options()));
    const Tensor white = at::linalg_solve_triangular(lower, covariance(x / lengthscales), /*upper=*/false);
    const Tensor spread = w(layer, "q_sqrt").tril().mT().matmul(white);
    return {white.t().mm(w(layer, "q_mu")), (variance - white.square().sum(0) + spread.square().sum(1)).t()};
  }

  [[nodiscard]] Tensor gp_kl(int layer) const {
    const Tensor& mean = w(layer, "q_mu");
    const Tensor& root = w(layer, "q_sqrt");
    return 0.5 * (mean.square().sum() + root.tril().square().sum() - mean.numel() -
                  root.diagonal(0, 1, 2).square().log().sum());
  }

  [[nodiscard]] std::pair<Tensor, Tensor> encode(const Tensor& x) const {
    const std::vector<Tensor> halves = dense(2, dense(0, x).relu()).chunk(2, 1);
    return {halves[0], at::softplus(halves[1])};
  }

  [[nodiscard]] Tensor decode(const Tensor& codes) const { return dense(7, dense(5, codes).relu()); }

  /// Logits [rows, 5], and means and scales [rows, 5, 3].
  [[nodiscard]] std::array<Tensor, 3> mixture_head(const Tensor& x) const {
    const Tensor raw = dense(4, dense(2, dense(0, x).tanh()).tanh());
    const std::vector<Tensor> halves = raw.slice(1, 5).unflatten(1, {5, 6}).chunk(2, 2);
    return {raw.slice(1, 0, 5), halves[0], at::softplus(halves[1])};
  }

  static Tensor mixture_density(const Tensor& x, const Tensor& logits, const Tensor& loc, const Tensor& log_scale) {
    const Tensor squares = ((x.unsqueeze(1) - loc) / log_scale.exp()).square().sum(2);
    return (logits.log_softmax(-1) - log_scale.sum(-1) - 0.5 * squares).logsumexp(1) - 0.5 * kLogTwoPi * x.size(1);
  }

  /// One autoregressive rational quadratic spline on [-5, 5], and its log slopes.
  [[nodiscard]] std::pair<Tensor, Tensor> spline(int step, const Tensor& x) const {
    constexpr double kBound = 5;
    constexpr double kLeast = 1e-3;
    const auto masked = [&](std::string_view part, const Tensor& input) {
      const std::string key = fmt::format("0.{}.{}_", step, part);
      return at::linear(input, w(key + "weight") * w(key + "mask"), w(key + "bias"));
    };
    const Tensor hidden = masked("hidden1", masked("hidden0", x).relu()).relu();
    const auto head = [&](std::string_view part) { return masked(part, hidden).unflatten(1, {x.size(1), -1}); };
    const auto sizes = [&](std::string_view part) {
      const Tensor raw = head(part);
      return raw.softmax(2) * (2 * kBound * (1 - kLeast)) + 2 * kBound * kLeast / raw.size(2);
    };
    const Tensor widths = sizes("widths");
    const Tensor heights = sizes("heights");
    const Tensor slopes = at::constant_pad_nd(head("slopes"), {1, 1});
    const Tensor is_inside = x.abs() <= kBound;
    const Tensor offset = at::where(is_inside, x + kBound, 0);
    const Tensor ends = widths.cumsum(2);
    const Tensor bin = at::searchsorted(ends, offset.unsqueeze(2).contiguous()).clamp_max(widths.size(2) - 1);
    const auto at_bin = [&](const Tensor& t) { return t.gather(2, bin).squeeze(2); };
    const auto slope = [&](const Tensor& raw) {
      return at::softplus(at_bin(raw) + std::log(std::expm1(1 - kLeast))) + kLeast;
    };
    const Tensor width = at_bin(widths);
    const Tensor height = at_bin(heights);
    const Tensor s = height / width;
    const Tensor q = (at_bin(ends) - offset) / width;
    const Tensor p = 1 - q;
    const Tensor rising = s * p + slope(slopes) * q;
    const Tensor falling = s * q + slope(slopes.slice(2, 1)) * p;
    const Tensor total = p * rising + q * falling;
    const Tensor value = at_bin(heights.cumsum(2)) - height * q * falling / total - kBound;
    return {at::where(is_inside, value, x),
            at::where(is_inside, ((s / total).square() * (q * rising + p * falling)).log(), 0)};
  }

  [[nodiscard]] Tensor density(const Tensor& x) const {
    if (name_ == "spiral") return mixture_density(x, w("0.logits"), w("0.loc"), w("0.scale"));
    Tensor z = (x - w("0.shift")) / w("0.log_scale").exp();
    Tensor total = -0.5 * kLogTwoPi - w("0.log_scale");
    for (int step = 3; step >= 0; --step) {
      const auto [value, log_slope] = spline(step, z);
      z = value;
      total = total + log_slope;
    }
    return (total - 0.5 * z.square()).sum(1);
  }

  std::string name_;
  std::map<std::string, Tensor> w_;
  mutable std::pair<Tensor, Tensor> rule_;
};

}  // namespace credence::bench
