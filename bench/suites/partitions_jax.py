"""The stated baseline of partitions.cpp: its samplers in JAX, each compiled whole, under Credence's default priors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import betaln, gammaln, logsumexp, multigammaln
from suite_peer import cases, least_seconds, report, shared

jax.config.update("jax_enable_x64", True)
MEAN_WEIGHT = 0.05
COMPONENTS = 10
SPARE_SLOTS = 10  # shapes are fixed, so the Dirichlet process has room for this many clusters beyond the true ones


class Gaussians(NamedTuple):
    """Normal-inverse-Wishart posteriors, for points whitened so that the prior has mean 0 and scale I."""

    n: Array
    mean: Array
    inverse: Array
    log_det: Array


class Family(NamedTuple):
    states: Callable[[Array], Any]  # from labels; a state's first member is the clusters' sizes
    update: Callable[[Any, Array, Array, float], Any]
    log_predictive: Callable[[Any, Array], Array]
    log_marginal: Callable[[Any], Array]


def whitened(points: Array) -> tuple[Array, Array]:
    """The points, and the log Jacobian for each."""
    d = points.shape[1]
    scale = points.std(0) * np.sqrt(d / 5 ** (2 / d))
    return (points - points.mean(0)) / scale, -jnp.log(scale).sum()


def features(x: Array) -> Array:
    return jnp.concatenate([jnp.ones((len(x), 1)), x, (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)], 1)


def posterior(sums: Array, d: int) -> tuple[Array, Array, Array]:
    """Sizes, means and scales."""
    n, first, second = sums[:, 0], sums[:, 1 : 1 + d], sums[:, 1 + d :].reshape(-1, d, d)
    mean = first / (MEAN_WEIGHT + n[:, None])
    return n, mean, jnp.eye(d) + second - mean[:, :, None] * first[:, None, :]


def gaussian_family(x: Array, log_jacobian: Array, slots: int) -> Family:
    d = x.shape[1]
    df = 2 * d + 1
    sizes = jnp.arange(len(x) + 2)
    constants = multigammaln((df + sizes) / 2, d) - d / 2 * (jnp.log(MEAN_WEIGHT + sizes) + sizes * np.log(np.pi))
    steps = jnp.diff(constants)

    def states(labels: Array) -> Gaussians:
        n, mean, scale = posterior(jax.nn.one_hot(labels, slots).T @ features(x), d)
        return Gaussians(n, mean, jnp.linalg.inv(scale), jnp.linalg.slogdet(scale)[1])

    def update(s: Gaussians, k: Array, point: Array, sign: float) -> Gaussians:
        delta = point - s.mean[k]
        solved = (s.inverse[k] * delta).sum(1)
        step = sign / (MEAN_WEIGHT + s.n[k] + sign)
        c = (MEAN_WEIGHT + s.n[k]) * step
        ratio = 1 + c * (solved * delta).sum()
        changes = (sign, step * delta, -c / ratio * solved[:, None] * solved, jnp.log(ratio))
        return Gaussians(*(old.at[k].set(old[k] + change) for old, change in zip(s, changes, strict=True)))

    def log_predictive(s: Gaussians, point: Array) -> Array:
        delta = point - s.mean
        squared = (
            ((s.inverse * delta[:, None, :]).sum(2) * delta).sum(1) * (MEAN_WEIGHT + s.n) / (MEAN_WEIGHT + s.n + 1)
        )
        return steps[s.n.astype(int)] - s.log_det / 2 - (df + s.n + 1) / 2 * jnp.log(1 + squared)

    def log_marginal(s: Gaussians) -> Array:
        return constants[s.n.astype(int)] - constants[0] - (df + s.n) / 2 * s.log_det + s.n * log_jacobian

    return Family(states, update, log_predictive, log_marginal)


def bernoulli_family(x: Array, slots: int) -> Family:
    """A state is the sizes, the counts of ones, and the predictive's logits and log probability of all zeros."""
    a = 2 * (x.sum(0) + 1) / (len(x) + 2)

    def state_of(n: Array, ones: Array) -> tuple[Array, ...]:
        zeros = jnp.log(2 - a + n[..., None] - ones)
        return n, ones, jnp.log(a + ones) - zeros, zeros.sum(-1) - len(a) * jnp.log(2 + n)

    def states(labels: Array) -> tuple[Array, ...]:
        members = jax.nn.one_hot(labels, slots)
        return state_of(members.sum(0), members.T @ x)

    def update(s: tuple[Array, ...], k: Array, point: Array, sign: float) -> tuple[Array, ...]:
        changed = state_of(s[0][k] + sign, s[1][k] + sign * point)
        return tuple(old.at[k].set(new) for old, new in zip(s, changed, strict=True))

    def log_marginal(s: tuple[Array, ...]) -> Array:
        return (betaln(a + s[1], 2 - a + s[0][:, None] - s[1]) - betaln(a, 2 - a)).sum(1)

    return Family(states, update, lambda s, point: (s[2] * point).sum(1) + s[3], log_marginal)


def choose(scores: Array, uniform: Array) -> Array:
    """Along the first axis, from one uniform draw, which is quicker than a Gumbel draw for each score."""
    weights = jnp.exp(scores - scores.max(0))
    cumulative = jnp.tri(len(scores)) @ weights
    return (cumulative < uniform * cumulative[-1]).sum(0)


def gibbs(x: Array, labels: Array, family: Family, sweeps: int) -> Array:
    """The mean log joint for each row, under a Dirichlet process of concentration 1."""

    def visit(state: Any, row: tuple[Array, Array, Array]) -> tuple[Any, Array]:
        point, label, uniform = row
        state = family.update(state, label, point, -1.0)
        n = state[0]
        weights = jnp.where(jnp.arange(len(n)) == jnp.argmin(n), jnp.maximum(n, 1), n)
        label = choose(jnp.log(weights) + family.log_predictive(state, point), uniform)
        return family.update(state, label, point, 1.0), label

    def sweep(labels: Array, key: Array) -> tuple[Array, Array]:
        state, labels = jax.lax.scan(visit, family.states(labels), (x, labels, jax.random.uniform(key, (len(x),))))
        terms = jnp.where(state[0] > 0, family.log_marginal(state) + gammaln(state[0]), 0)
        return labels, terms.sum() - gammaln(len(x) + 1.0)

    return jax.lax.scan(sweep, labels, jax.random.split(jax.random.key(0), sweeps))[1].mean() / len(x)


def overfitted(x: Array, labels: Array, concentrations: Array, sweeps: int) -> Array:
    """The mean number of occupied components over the ladder."""
    d, rungs = x.shape[1], len(concentrations)
    table = features(x)

    def rung_sweep(sums: Array, concentration: Array, key: Array) -> Array:
        gamma_key, normal_key, uniform_key = jax.random.split(key, 3)
        n, mean, scale = posterior(sums, d)
        shapes = jnp.concatenate([concentration + n[:, None], (d + 2 + n[:, None] + jnp.arange(d)) / 2], 1)
        gammas = jax.random.loggamma(gamma_key, shapes)
        noise = jax.random.normal(normal_key, (COMPONENTS, d, d + 1))
        bartlett = jnp.tril(noise[..., :d], -1) + jnp.eye(d) * jnp.sqrt(2 * jnp.exp(gammas[:, 1:, None]))
        factor = jax.lax.linalg.triangular_solve(jnp.linalg.cholesky(scale), bartlett, lower=True)
        h = (factor * mean[:, None, :]).sum(2) + noise[..., d] / jnp.sqrt(MEAN_WEIGHT + n[:, None])
        log_weights = gammas[:, 0] - logsumexp(gammas[:, 0])
        constant = log_weights + jnp.log(jnp.diagonal(factor, axis1=1, axis2=2)).sum(1) - (h * h).sum(1) / 2
        quadratic = -(factor.mT @ factor).reshape(COMPONENTS, -1) / 2
        coefficients = jnp.concatenate([constant[:, None], (factor * h[:, :, None]).sum(1), quadratic], 1)
        chosen = choose(coefficients @ table.T, jax.random.uniform(uniform_key, (len(x),)))
        return jax.nn.one_hot(chosen, COMPONENTS, axis=0) @ table

    def log_prior(sums: Array) -> Array:
        alpha = concentrations[:, None]
        return (gammaln(sums[:, :, 0] + alpha) - gammaln(alpha)).sum(1)

    def sweep(sums: Array, key: Array) -> tuple[Array, Array]:
        keys = jax.random.split(key, rungs + 1)
        sums = jax.vmap(rung_sweep)(sums, concentrations, keys[1:])
        levels = -jax.random.exponential(keys[0], (rungs,))  # one for each pair, by its upper rung
        own = np.arange(rungs)
        for parity in (0, 1):
            partner = np.clip(own + np.where(own % 2 == parity, 1, -1), 0, rungs - 1)
            gain = log_prior(sums[partner]) - log_prior(sums)
            sums = sums[jnp.where(levels[np.minimum(own, partner)] < gain + gain[partner], partner, own)]
        return sums, (sums[:, :, 0] > 0).sum(1)

    start = jnp.broadcast_to(jax.nn.one_hot(labels, COMPONENTS).T @ table, (rungs, COMPONENTS, table.shape[1]))
    return jax.lax.scan(sweep, start, jax.random.split(jax.random.key(0), sweeps))[1].mean()


def run(case: str) -> None:
    points, truth = jnp.asarray(shared(f"{case}_points")), jnp.asarray(shared(f"{case}_truth"), int)
    sweeps, slots = int(shared(f"{case}_iterations")), int(truth.max()) + 1 + SPARE_SLOTS

    @jax.jit
    def sample(points: Array, labels: Array) -> Array:
        if "bits" in case:
            return gibbs(points, labels, bernoulli_family(points, slots), sweeps)
        x, log_jacobian = whitened(points)
        if case.startswith("gibbs"):
            return gibbs(x, labels, gaussian_family(x, log_jacobian, slots), sweeps)
        return overfitted(x, labels, jnp.asarray(shared(f"{case}_concentrations")), sweeps)

    checks: list[float] = []
    report(case, least_seconds(lambda: checks.append(float(sample(points, truth)))), checks[-1])


if __name__ == "__main__":
    for name in cases():
        if name.startswith(("gibbs", "overfitted")):
            run(name)
