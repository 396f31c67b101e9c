"""Times a workload in JAX, with the whole training loop compiled as one scan.

The data are random, since the cost of a step does not depend on their values.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn, random
from timing import JITTER, LEARNING_RATE, PREDICT_DRAWS, PREDICT_ROWS, Train, read_arguments, report_fastest
from workloads import Sizes

jax.config.update("jax_enable_x64", True)

HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
SINGLE_JITTER = 1e-4
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Problem(NamedTuple):
    parameters: Any  # a pytree of NumPy arrays, which unlike Python scalars keep one dtype through the scan
    objective: Callable[[Any, Array], Array]  # (parameters, key) -> loss per row
    queries: Array  # [PREDICT_ROWS, D]
    predict: Callable[[Any, Array, Array], Any]  # (parameters, queries, noise) -> moments, or log densities
    noise_width: int  # the noise is [draws, noise_width], and all rows share it

    def predict_from(self, parameters: Any, queries: Array, key: Array, draws: int = PREDICT_DRAWS) -> Any:
        return self.predict(parameters, queries, random.normal(key, (draws, self.noise_width), queries.dtype))


class SparseGP(NamedTuple):
    """Whitened, with one ARD squared exponential kernel for all P outputs."""

    raw_lengthscales: Array  # [D]
    raw_variance: Array  # []
    z: Array  # [M, D]
    q_mu: Array  # [M, P]
    q_sqrt: Array  # [P, M, M]

    def marginals(self, x: Array) -> tuple[Array, Array]:
        """Means and variances at x, both [N, P]."""
        lengthscales, variance = nn.softplus(self.raw_lengthscales), nn.softplus(self.raw_variance)
        z = self.z / lengthscales
        half_norm_z = 0.5 * jnp.square(z).sum(1, keepdims=True)

        def covariance_with_z(scaled: Array) -> Array:
            return variance * jnp.exp(z @ scaled.T - half_norm_z - 0.5 * jnp.square(scaled).sum(1))

        jitter = JITTER if z.dtype == jnp.float64 else SINGLE_JITTER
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


def new_gp(rng: np.random.Generator, inducing: int, inputs: int, outputs: int, q_scale: float) -> SparseGP:
    return SparseGP(
        raw_lengthscales=jnp.asarray(np.full(inputs, 0.5)),
        raw_variance=jnp.asarray(np.array(0.5)),
        z=jnp.asarray(rng.normal(size=(inducing, inputs))),
        q_mu=jnp.zeros((inducing, outputs)),
        q_sqrt=jnp.asarray(np.stack([q_scale * np.eye(inducing)] * outputs)),
    )


def kl_to_standard_normal(loc: Array, scale: Array) -> Array:
    return jnp.sum(0.5 * (jnp.square(loc) + jnp.square(scale)) - jnp.log(scale) - 0.5)


def expected_log_likelihood(y: Array, mean: Array, variance: Array, noise: Array | float) -> Array:
    return jnp.sum(-HALF_LOG_2PI - 0.5 * jnp.log(noise) - 0.5 * (jnp.square(y - mean) + variance) / noise)


def with_draws(mean: Array, scale: Array | float, noise: Array) -> Array:
    """From [N, D] to [S N, D]; all rows share the noise, [S, D]."""
    return (mean + scale * noise[:, None]).reshape(-1, mean.shape[1])


def mixture_moments(mean: Array, variance: Array, draws: int) -> tuple[Array, Array]:
    """From [S N, P] to [N, P]."""
    mean, variance = (a.reshape(draws, -1, a.shape[1]) for a in (mean, variance))
    return mean.mean(0), variance.mean(0) + mean.var(0)


def pick_rows(key: Array, sizes: Sizes) -> Array:
    return random.randint(key, (sizes.batch,), 0, sizes.rows, jnp.int32)


def motor(sizes: Sizes, rng: np.random.Generator) -> Problem:
    """A latent variable, a GP, a GP with identity mean and noise fixed at 0.01; float64."""
    x, y = jnp.asarray(rng.normal(size=(2, sizes.rows, 1)))

    def objective(parameters: Any, key: Array) -> Array:
        w_loc, w_raw_scale, inner, outer = parameters
        w_scale = nn.softplus(w_raw_scale)
        w_noise, h_noise = random.normal(key, (2, *x.shape))
        h_mean, h_variance = inner.marginals(jnp.concatenate([x, w_loc + w_scale * w_noise], axis=1))
        h = h_mean + jnp.sqrt(h_variance) * h_noise
        f_mean, f_variance = outer.marginals(h)
        kl = kl_to_standard_normal(w_loc, w_scale) + inner.kl() + outer.kl()
        return (kl - expected_log_likelihood(y, f_mean + h, f_variance, 0.01)) / sizes.rows

    def predict(parameters: Any, queries: Array, noise: Array) -> Any:
        _, _, inner, outer = parameters
        w = with_draws(jnp.zeros_like(queries), 1.0, noise[:, :1])
        h_mean, h_variance = inner.marginals(jnp.concatenate([jnp.tile(queries, (len(noise), 1)), w], axis=1))
        h = h_mean + jnp.sqrt(h_variance) * with_draws(jnp.zeros_like(queries), 1.0, noise[:, 1:])
        f_mean, f_variance = outer.marginals(h)
        return mixture_moments(f_mean + h, f_variance + 0.01, len(noise))

    queries = jnp.asarray(rng.normal(size=(PREDICT_ROWS, 1)))
    layers = new_gp(rng, sizes.size, 2, 1, 1.0), new_gp(rng, sizes.size, 1, 1, 1e-5)
    return Problem((np.zeros(x.shape), np.full(x.shape, -2.0), *layers), objective, queries, predict, 2)


def spiral(sizes: Sizes, rng: np.random.Generator) -> Problem:
    """A mixture of diagonal Gaussians in the plane; float32."""
    points = jnp.asarray(rng.normal(0, 0.4, (sizes.rows, 2)), jnp.float32)

    def log_density(parameters: Any, batch: Array, _: Array) -> Array:
        # Components lie on the last axis and the two coordinates are unrolled, so that loops vectorise.
        logits, loc, raw_scale = parameters  # [K], [2, K], [2, K]
        scale = nn.softplus(raw_scale)
        u, v = (batch[:, :1] - loc[0]) / scale[0], (batch[:, 1:] - loc[1]) / scale[1]  # [B, K]
        log_height = nn.log_softmax(logits) - jnp.log(scale).sum(0)
        return nn.logsumexp(log_height - 0.5 * (u * u + v * v), axis=1) - 2 * HALF_LOG_2PI

    def objective(parameters: Any, key: Array) -> Array:
        return -log_density(parameters, points[pick_rows(key, sizes)], key).mean()

    loc = rng.normal(0, 0.5, (2, sizes.size)).astype(np.float32)
    queries = jnp.asarray(rng.normal(0, 0.4, (PREDICT_ROWS, 2)), jnp.float32)
    return Problem((np.zeros_like(loc[0]), loc, np.zeros_like(loc)), objective, queries, log_density, 0)


def dgp(sizes: Sizes, rng: np.random.Generator) -> Problem:
    """A deep GP, 8 -> 8 (identity mean) -> 1, with learnt noise; float64."""
    x, y = jnp.asarray(rng.normal(size=(sizes.rows, 8))), jnp.asarray(rng.normal(size=(sizes.rows, 1)))

    def objective(parameters: Any, key: Array) -> Array:
        inner, outer, raw_noise = parameters
        row_key, noise_key = random.split(key)
        rows = pick_rows(row_key, sizes)
        h_mean, h_variance = inner.marginals(x[rows])
        h = x[rows] + h_mean + jnp.sqrt(h_variance) * random.normal(noise_key, h_mean.shape)
        f_mean, f_variance = outer.marginals(h)
        likelihood = expected_log_likelihood(y[rows], f_mean, f_variance, nn.softplus(raw_noise))
        return (inner.kl() + outer.kl()) / sizes.rows - likelihood / sizes.batch

    def predict(parameters: Any, queries: Array, noise: Array) -> Any:
        inner, outer, raw_noise = parameters
        h_mean, h_variance = inner.marginals(queries)
        f_mean, f_variance = outer.marginals(with_draws(queries + h_mean, jnp.sqrt(h_variance), noise))
        return mixture_moments(f_mean, f_variance + nn.softplus(raw_noise), len(noise))

    queries = jnp.asarray(rng.normal(size=(PREDICT_ROWS, 8)))
    layers = new_gp(rng, sizes.size, 8, 8, 1e-5), new_gp(rng, sizes.size, 8, 1, 1.0)
    return Problem((*layers, np.array(-2.0)), objective, queries, predict, 8)


def vae(sizes: Sizes, rng: np.random.Generator) -> Problem:
    """A VAE of 784 Bernoulli pixels, 16 latents and one hidden layer each way; float32."""
    pixels, latents = 784, 16
    images = jnp.asarray(rng.random((sizes.rows, pixels), np.float32) < 0.3, jnp.float32)

    def new_network(inputs: int, outputs: int) -> list[Any]:
        shapes = (inputs, sizes.size), (sizes.size,), (sizes.size, outputs), (outputs,)
        return [rng.normal(0, 0.03, shape).astype(np.float32) for shape in shapes]

    def apply(network: list[Array], x: Array) -> Array:
        weight_in, bias_in, weight_out, bias_out = network
        return nn.relu(x @ weight_in + bias_in) @ weight_out + bias_out

    def objective(parameters: Any, key: Array) -> Array:
        encoder, decoder = parameters
        row_key, noise_key = random.split(key)
        batch = images[pick_rows(row_key, sizes)]
        loc, raw_scale = jnp.split(apply(encoder, batch), 2, axis=1)
        scale = nn.softplus(raw_scale)
        logits = apply(decoder, loc + scale * random.normal(noise_key, loc.shape, loc.dtype))
        likelihood = jnp.sum(batch * logits - nn.softplus(logits))
        return (kl_to_standard_normal(loc, scale) - likelihood) / sizes.batch

    def predict(parameters: Any, queries: Array, noise: Array) -> Any:
        encoder, decoder = parameters
        loc, raw_scale = jnp.split(apply(encoder, queries), 2, axis=1)
        probabilities = nn.sigmoid(apply(decoder, with_draws(loc, nn.softplus(raw_scale), noise)))
        mean = probabilities.reshape(len(noise), -1, pixels).mean(0)
        return mean, mean * (1 - mean)

    queries = jnp.asarray(rng.random((PREDICT_ROWS, pixels)) < 0.3, jnp.float32)
    networks = new_network(pixels, 2 * latents), new_network(latents, pixels)
    return Problem(networks, objective, queries, predict, latents)


def compile_training(problem: Problem, steps: int, generator: str) -> Train:
    def adam_step(state: Any, inputs: Any) -> tuple[Any, Array]:
        parameters, first, second = state
        key, rate, epsilon = inputs
        loss, gradients = jax.value_and_grad(problem.objective)(parameters, key)
        first = jax.tree.map(lambda old, g: BETA1 * old + (1 - BETA1) * g, first, gradients)
        second = jax.tree.map(lambda old, g: BETA2 * old + (1 - BETA2) * jnp.square(g), second, gradients)
        parameters = jax.tree.map(lambda x, m, v: x - rate * m / (jnp.sqrt(v) + epsilon), parameters, first, second)
        return (parameters, first, second), loss

    def train(parameters: Any, key: Array) -> Any:
        # Keys and bias corrections are made for all steps at once, outside the loop.
        t = jnp.arange(1, steps + 1, dtype=jax.tree.leaves(parameters)[0].dtype)
        correction = jnp.sqrt(1 - BETA2**t)
        schedule = random.split(key, steps), LEARNING_RATE * correction / (1 - BETA1**t), EPSILON * correction
        moments = jax.tree.map(jnp.zeros_like, parameters)
        return jax.lax.scan(adam_step, (parameters, moments, moments), schedule)

    compiled, initial, key = jax.jit(train), jax.device_put(problem.parameters), random.key(0, impl=generator)
    return lambda: float(np.asarray(compiled(initial, key)[1])[-1])


def compile_prediction(problem: Problem) -> Train:
    compiled, parameters, key = jax.jit(problem.predict_from), jax.device_put(problem.parameters), random.key(0)
    return lambda: float(np.asarray(jax.tree.leaves(compiled(parameters, problem.queries, key))[-1]).flat[0])


def main() -> None:
    problems = {"motor": motor, "spiral": spiral, "dgp": dgp, "vae": vae}
    name, sizes, steps = read_arguments(__doc__, problems)
    problem = problems[name](sizes, np.random.default_rng(0))
    settings = {impl: partial(compile_training, problem, steps, impl) for impl in ("threefry2x32", "unsafe_rbg")}
    report_fastest(settings, steps, jax.__version__, compile_prediction(problem))


if __name__ == "__main__":
    main()
