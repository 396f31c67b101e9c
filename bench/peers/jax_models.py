"""The models of workloads.h, written by hand in JAX. Each reads Credence's weights by name, into its own layout."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn

jax.config.update("jax_enable_x64", True)

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
FLOW_STEPS, LEAST = 4, 1e-3

Get = Callable[[str], Any]  # from a weight's name to a NumPy array


class Model(NamedTuple):
    parameters: Any  # a pytree of arrays
    # (parameters, x, y, noise [batch, width], rows in all) -> the loss for each row
    loss: Callable[[Any, Array, Array, Array, int], Array]
    # (parameters, x, noise [draws, width] that all rows share) -> the mean and variance, or the log density
    predict: Callable[[Any, Array, Array], Any]


def squared_exponential(half_squares: Array) -> Array:
    """Of minus half of the squared distances."""
    return jnp.exp(half_squares)


def matern52(half_squares: Array) -> Array:
    s = jnp.sqrt(jnp.maximum(-10 * half_squares, 1e-12))
    return (1 + s - half_squares * (10 / 3)) * jnp.exp(-s)


class SparseGP(NamedTuple):
    """Whitened, with one ARD kernel for all P outputs."""

    log_lengthscales: Array  # [D]
    log_variance: Array  # []
    z: Array  # [M, D]
    q_mu: Array  # [M, P]
    q_sqrt: Array  # [P, M, M]

    def marginals(self, x: Array, profile: Callable[[Array], Array] = squared_exponential) -> tuple[Array, Array]:
        """Means and variances at x, both [N, P]."""
        lengthscales, variance = jnp.exp(self.log_lengthscales), jnp.exp(self.log_variance)
        z = self.z / lengthscales
        half_norm_z = 0.5 * jnp.square(z).sum(1, keepdims=True)

        def covariance_with_z(scaled: Array) -> Array:
            return variance * profile(z @ scaled.T - half_norm_z - 0.5 * jnp.square(scaled).sum(1))

        jitter = 1e-6 if z.dtype == jnp.float64 else 1e-4
        factor = jnp.linalg.cholesky(covariance_with_z(z) + jitter * jnp.eye(z.shape[0], dtype=z.dtype))
        white = jax.scipy.linalg.solve_triangular(factor, covariance_with_z(x / lengthscales), lower=True)  # [M, N]
        spread = jnp.tensordot(jnp.tril(self.q_sqrt), white, (1, 0))  # [P, M, N]
        # XLA runs these products and their gradients faster than jnp.square.
        variances = variance - (white * white).sum(0) + (spread * spread).sum(1)  # [P, N]
        return white.T @ self.q_mu, variances.T

    def kl(self) -> Array:
        squares = jnp.square(self.q_mu).sum() + jnp.square(jnp.tril(self.q_sqrt)).sum()
        diagonal = jnp.diagonal(self.q_sqrt, axis1=1, axis2=2)
        return 0.5 * (squares - diagonal.size - jnp.log(jnp.square(diagonal)).sum())


def gp_at(get: Get, layer: int) -> SparseGP:
    keys = ("kernel.lengthscales", "kernel.variance", "inducing_points", "q_mu", "q_sqrt")
    return SparseGP(*(get(f"{layer}.{key}") for key in keys))


def network_at(get: Get, *layers: int) -> list[Any]:
    return [(get(f"{layer}.weight").T.copy(), get(f"{layer}.bias")) for layer in layers]


def apply(network: list[Any], x: Array, activation: Callable[[Array], Array] = nn.relu) -> Array:
    for i, (weight, bias) in enumerate(network):
        x = (activation(x) if i else x) @ weight + bias
    return x


def normal_kl(loc: Array, scale: Array) -> Array:
    return jnp.sum(0.5 * (jnp.square(loc) + jnp.square(scale)) - jnp.log(scale) - 0.5)


def normal_loss(squared_errors: Array, log_variance: Array) -> Array:
    return jnp.sum(HALF_LOG_2PI + 0.5 * (log_variance + squared_errors.mean() * jnp.exp(-log_variance)))


def with_draws(mean: Array, scale: Array | float, noise: Array) -> Array:
    """From [N, D] to [S N, D]; all rows share the noise, [S, D]."""
    return (mean + scale * noise[:, None]).reshape(-1, mean.shape[1])


def mixture_moments(mean: Array, variance: Array, draws: int) -> tuple[Array, Array]:
    """From [S N, P] to [N, P]."""
    mean, variance = (a.reshape(draws, -1, a.shape[1]) for a in (mean, variance))
    return mean.mean(0), variance.mean(0) + mean.var(0)


def motor(get: Get) -> Model:
    """A latent variable, a GP, and a GP with identity mean and fixed noise. A batch is all rows, in order."""
    log_noise = get("3.variance")

    def loss(parameters: Any, x: Array, y: Array, noise: Array, rows: int) -> Array:
        w_loc, w_log_scale, inner, outer = parameters
        w_scale = jnp.exp(w_log_scale)
        h_mean, h_variance = inner.marginals(jnp.concatenate([x, w_loc + w_scale * noise[:, :1]], axis=1))
        h = h_mean + jnp.sqrt(h_variance) * noise[:, 1:]
        f_mean, f_variance = outer.marginals(h)
        kl = normal_kl(w_loc, w_scale) + inner.kl() + outer.kl()
        return kl / rows + normal_loss(jnp.square(y - f_mean - h) + f_variance, log_noise)

    def predict(parameters: Any, x: Array, noise: Array) -> Any:
        _, _, inner, outer = parameters
        w = with_draws(jnp.zeros_like(x), 1.0, noise[:, :1])
        h_mean, h_variance = inner.marginals(jnp.concatenate([jnp.tile(x, (len(noise), 1)), w], axis=1))
        h = h_mean + jnp.sqrt(h_variance) * with_draws(jnp.zeros_like(x), 1.0, noise[:, 1:])
        f_mean, f_variance = outer.marginals(h)
        return mixture_moments(f_mean + h, f_variance + np.exp(log_noise), len(noise))

    return Model((get("0.loc"), get("0.scale"), gp_at(get, 1), gp_at(get, 2)), loss, predict)


def density_model(parameters: Any, log_density: Callable[[Any, Array], Array]) -> Model:
    return Model(parameters, lambda at, x, *_: -log_density(at, x).mean(), lambda at, x, _: log_density(at, x))


def spiral(get: Get) -> Model:
    """A mixture of diagonal Gaussians in the plane."""

    def log_density(parameters: Any, x: Array) -> Array:
        # Components lie on the last axis and the two coordinates are unrolled, so that loops vectorise.
        logits, loc, log_scale = parameters  # [K], [2, K], [2, K]
        scale = jnp.exp(log_scale)
        u, v = (x[:, :1] - loc[0]) / scale[0], (x[:, 1:] - loc[1]) / scale[1]  # [B, K]
        log_height = nn.log_softmax(logits) - log_scale.sum(0)
        return nn.logsumexp(log_height - 0.5 * (u * u + v * v), axis=1) - 2 * HALF_LOG_2PI

    return density_model((get("0.logits"), get("0.loc").T.copy(), get("0.scale").T.copy()), log_density)


def dgp(get: Get) -> Model:
    """A deep GP whose inner layer has an identity mean, with learnt noise."""

    def loss(parameters: Any, x: Array, y: Array, noise: Array, rows: int) -> Array:
        inner, outer, log_noise = parameters
        h_mean, h_variance = inner.marginals(x)
        f_mean, f_variance = outer.marginals(x + h_mean + jnp.sqrt(h_variance) * noise)
        return (inner.kl() + outer.kl()) / rows + normal_loss(jnp.square(y - f_mean) + f_variance, log_noise)

    def predict(parameters: Any, x: Array, noise: Array) -> Any:
        inner, outer, log_noise = parameters
        h_mean, h_variance = inner.marginals(x)
        f_mean, f_variance = outer.marginals(with_draws(x + h_mean, jnp.sqrt(h_variance), noise))
        return mixture_moments(f_mean, f_variance + jnp.exp(log_noise), len(noise))

    return Model((gp_at(get, 0), gp_at(get, 1), get("2.variance")), loss, predict)


def vae(get: Get) -> Model:
    """A VAE of Bernoulli pixels, with one hidden layer each way."""

    def encode(encoder: Any, x: Array) -> tuple[Array, Array]:
        loc, raw_scale = jnp.split(apply(encoder, x), 2, axis=1)
        return loc, nn.softplus(raw_scale) + 1e-6

    def loss(parameters: Any, x: Array, _y: Array, noise: Array, _rows: int) -> Array:
        loc, scale = encode(parameters[0], x)
        logits = apply(parameters[1], loc + scale * noise)
        return (normal_kl(loc, scale) - jnp.sum(x * logits - nn.softplus(logits))) / len(x)

    def predict(parameters: Any, x: Array, noise: Array) -> Any:
        probabilities = nn.sigmoid(apply(parameters[1], with_draws(*encode(parameters[0], x), noise)))
        mean = probabilities.reshape(len(noise), *x.shape).mean(0)
        return mean, mean * (1 - mean)

    return Model((network_at(get, 0, 2), network_at(get, 5, 7)), loss, predict)


def spline_step(weights: list[Array], x: Array, bound: float) -> tuple[Array, Array]:
    """One autoregressive rational quadratic spline and its log slopes. Rows lie last, so that loops vectorise."""
    w0, b0, w1, b1, *heads = weights
    hidden = nn.relu(w1 @ nn.relu(w0 @ x + b0[:, None]) + b1[:, None])
    raw = [
        (w @ hidden + b[:, None]).reshape(len(x), -1, x.shape[1]) for w, b in zip(heads[::2], heads[1::2], strict=True)
    ]
    bins = raw[0].shape[1]
    widths, heights = (2 * bound * (nn.softmax(each, 1) * (1 - LEAST) + LEAST / bins) for each in raw[:2])
    slopes = jnp.pad(raw[2], ((0, 0), (1, 1), (0, 0)))
    is_inside = jnp.abs(x) <= bound
    offset = jnp.where(is_inside, x + bound, 0)
    x0 = y0 = edge = level = jnp.zeros_like(x)
    width, height, left, right = widths[:, 0], heights[:, 0], slopes[:, 0], slopes[:, 1]
    for k in range(1, bins):  # unrolled selections fuse, where a search and gathers do not
        edge, level = edge + widths[:, k - 1], level + heights[:, k - 1]
        pairs = zip(
            (edge, level, widths[:, k], heights[:, k], slopes[:, k], slopes[:, k + 1]),
            (x0, y0, width, height, left, right),
            strict=True,
        )
        x0, y0, width, height, left, right = (jnp.where(offset >= edge, new, old) for new, old in pairs)
    left, right = (nn.softplus(each + float(np.log(np.expm1(1 - LEAST)))) + LEAST for each in (left, right))
    s, p = height / width, (offset - x0) / width
    rising, falling = s * p + left * (1 - p), s * (1 - p) + right * p
    total = p * rising + (1 - p) * falling
    log_slope = jnp.log(jnp.square(s / total) * ((1 - p) * rising + p * falling))
    return jnp.where(is_inside, y0 + height * p * rising / total - bound, x), jnp.where(is_inside, log_slope, 0)


def flow(get: Get, bound: float = 5.0) -> Model:
    """Autoregressive splines, after a fixed shift and scale."""
    parts = ("hidden0", "hidden1", "widths", "heights", "slopes")
    keys = [[f"0.{step}.{part}" for part in parts] for step in range(FLOW_STEPS)]
    masks = [[get(f"{key}_mask") for key in step] for step in keys]
    shift, log_scale = get("0.shift"), get("0.log_scale")

    def log_density(steps: Any, points: Array) -> Array:
        x = ((points - shift) * np.exp(-log_scale)).T
        total = -log_scale[:, None] - HALF_LOG_2PI
        for layers in reversed(steps):
            x, log_slope = spline_step([each for layer in layers for each in layer], x, bound)
            total = total + log_slope
        return jnp.sum(total - 0.5 * x * x, 0)

    def masked(steps: Any) -> Any:
        return [[(w * m, b) for (w, b), m in zip(*step, strict=True)] for step in zip(steps, masks, strict=True)]

    # Masked weights stay zero in training, so only the loss needs the masks.
    start = masked([[(get(f"{key}_weight"), get(f"{key}_bias")) for key in step] for step in keys])
    return density_model(start, log_density)._replace(loss=lambda at, x, *_: -log_density(masked(at), x).mean())


def bnn(get: Get) -> Model:
    """Three dense layers with mean-field weights, whose last row is the bias. The loss draws each row's outputs."""

    def loss(parameters: Any, x: Array, y: Array, noise: Array, rows: int) -> Array:
        layers, log_noise = parameters
        kl, used = 0.0, 0
        for i, (loc, raw_scale) in enumerate(layers):
            x, scale, units = jnp.tanh(x) if i else x, nn.softplus(raw_scale), loc.shape[1]
            variance = (x * x) @ jnp.square(scale[:-1]) + jnp.square(scale[-1])
            x = x @ loc[:-1] + loc[-1] + jnp.sqrt(variance) * noise[:, used : used + units]
            kl, used = kl + normal_kl(loc, scale), used + units
        return kl / rows + normal_loss(jnp.square(y - x), log_noise)

    def predict(parameters: Any, x: Array, noise: Array) -> Any:
        layers, log_noise = parameters
        used = 0
        for i, (loc, raw_scale) in enumerate(layers):
            weights = loc + nn.softplus(raw_scale) * noise[:, used : used + loc.size].reshape(-1, *loc.shape)
            x, used = (jnp.tanh(x) if i else x) @ weights[:, :-1] + weights[:, -1:], used + loc.size
        return x.mean(0), x.var(0) + jnp.exp(log_noise)

    return Model(([(get(f"{i}.loc"), get(f"{i}.scale")) for i in (0, 2, 4)], get("5.variance")), loss, predict)


def mdn(get: Get) -> Model:
    """A network that gives a mixture of five diagonal Gaussians in three dimensions."""

    def head(network: Any, x: Array) -> tuple[Array, Array, Array]:
        """Logits [5, N], and means and scales [5, 3, N]. Rows lie last, so that loops vectorise."""
        raw = apply(network, x, jnp.tanh).T
        blocks = raw[5:].reshape(5, 2, 3, -1)
        return raw[:5], blocks[:, 0], nn.softplus(blocks[:, 1]) + 1e-6

    def loss(network: Any, x: Array, y: Array, _noise: Array, _rows: int) -> Array:
        logits, loc, scale = head(network, x)
        each = -(0.5 * jnp.square((y.T - loc) / scale) + jnp.log(scale)).sum(1)
        return 3 * HALF_LOG_2PI - (nn.logsumexp(logits + each, 0) - nn.logsumexp(logits, 0)).mean()

    def predict(network: Any, x: Array, _: Array) -> Any:
        logits, loc, scale = head(network, x)
        shares = nn.softmax(logits, 0)[:, None]
        mean = (shares * loc).sum(0)
        return mean.T, (shares * (scale * scale + jnp.square(loc - mean))).sum(0).T

    return Model(network_at(get, 0, 2, 4), loss, predict)


def matern(get: Get) -> Model:
    """A GP classifier with a probit link, whose loss takes 20 Gauss-Hermite nodes."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(20)

    def loss(gp: Any, x: Array, y: Array, _noise: Array, rows: int) -> Array:
        mean, variance = gp.marginals(x, matern52)
        z = (2 * y.T - 1) * (mean.T + jnp.sqrt(variance.T) * nodes[:, None].astype(x.dtype))  # [20, N]
        return gp.kl() / rows - ((weights / weights.sum()).astype(x.dtype) @ jax.scipy.special.log_ndtr(z)).mean()

    def predict(gp: Any, x: Array, _: Array) -> Any:
        mean, variance = gp.marginals(x, matern52)
        p = jax.scipy.special.ndtr(mean * jax.lax.rsqrt(1 + variance))
        return p, p * (1 - p)

    return Model(gp_at(get, 0), loss, predict)


MODELS: dict[str, Callable[[Get], Model]] = {
    each.__name__: each for each in (motor, spiral, dgp, vae, flow, bnn, mdn, matern)
}
