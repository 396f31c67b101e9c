"""The baseline for bridge.cpp: Warp III and Warp-U in vectorised NumPy, with scikit-learn's mixture.

Each density is timed both in NumPy and compiled by JAX, and the faster counts.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture
from suite_peer import cases, least_seconds, report, shared

jax.config.update("jax_enable_x64", True)
Array = NDArray[np.float64]
Density = Callable[[Array], Array]
LOG_TWO_PI = np.log(2 * np.pi)


def log_sum_exp(xp: ModuleType, x: Array) -> Array:
    top = x.max(0)
    total: Array = top + xp.log(xp.exp(x - top).sum(0))
    return total


def regression(xp: ModuleType) -> Density:
    y, _, x = shared("timber").T

    def density(points: Array) -> Array:
        log_precision, intercept, slope = points.T
        gaps = y[:, None] - intercept - (x - x.mean())[:, None] * slope
        squares = (gaps**2).sum(0) + 0.06 * (intercept - 3000) ** 2 + 6 * (slope - 185) ** 2
        half = len(y) / 2 + 1
        constant = 3 * np.log(180000) - np.log(2) + np.log(0.06 * 6) / 2 - half * LOG_TWO_PI
        value: Array = constant + (3 + half) * log_precision - xp.exp(log_precision) * (180000 + squares / 2)
        return value

    return density


def skewed_modes(xp: ModuleType) -> Density:
    loc, scale = shared("loc")[..., None], shared("scale")[..., None]
    offset = np.log(shared("weights"))[:, None] - np.log(scale).sum(1)

    def density(points: Array) -> Array:
        z = (points.T - loc) / scale
        return log_sum_exp(xp, offset - (z + xp.exp(-z)).sum(1))

    return density


def effective_size(terms: Array) -> float:
    """Of [chain, draw], by Geyer's initial positive sequence."""
    length = terms.shape[1]
    power = np.abs(np.fft.rfft(terms - terms.mean(), 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(0))[: length // 2 * 2]
    pairs = covariance.reshape(-1, 2).sum(1) / covariance[0]
    return float(terms.size / (2 * pairs[np.cumprod(pairs > 0) > 0].sum() - 1))


def solve(first: Array, second: Array) -> tuple[float, float]:
    """Meng and Wong's iteration: the log evidence and its standard error."""
    share = 1 / (1 + second.size / min(effective_size(first), first.size))
    centre = np.median(first)
    first, second = np.exp(first - centre), np.exp(second - centre)
    ratio, step = 1.0, 0.0
    while abs(step - 1) > 1e-10:
        above, below = second / (share * second + (1 - share) * ratio), 1 / (share * first + (1 - share) * ratio)
        step = above.mean() / below.mean() / ratio
        ratio *= step
    variance = above.var() / above.mean() ** 2 / above.size + below.var() / below.mean() ** 2 / effective_size(below)
    return centre + np.log(ratio), np.sqrt(variance)


def bridge(density: Density, draws: Array, components: int) -> float:
    random = np.random.default_rng(0)
    chains, length, size = draws.shape
    early, late = (part.reshape(-1, size) for part in np.split(draws, [(length + 1) // 2], 1))
    if components == 1:
        weights, loc, root = np.ones(1), early.mean(0)[None], np.linalg.cholesky(np.cov(early.T))[None]
    else:
        fit = GaussianMixture(components, n_init=4, random_state=0).fit(early)
        weights, loc, root = fit.weights_, fit.means_, np.linalg.cholesky(fit.covariances_)
    whitening = np.linalg.inv(root)
    offset = np.log(weights) - np.linalg.slogdet(root)[1] - size * LOG_TWO_PI / 2

    def whiten(points: Array) -> tuple[Array, Array]:
        z = whitening @ (points.T - loc[..., None])
        return z, offset[:, None] - np.einsum("kdn,kdn->kn", z, z) / 2

    z, scores = whiten(late)
    chosen = (scores + random.gumbel(size=scores.shape)).argmax(0) if components > 1 else 0
    points = np.concatenate([z[chosen, :, np.arange(len(late))], random.standard_normal(late.shape)])
    signs = (1, -1) if components == 1 else (1,)
    images = [(k, loc[k] + points @ (sign * root[k].T)) for k in range(components) for sign in signs]
    terms = [
        np.log(weights[k] / len(signs)) + np.asarray(density(x)) - log_sum_exp(np, whiten(x)[1]) for k, x in images
    ]
    first, second = np.split(log_sum_exp(np, np.stack(terms)), 2)
    return solve(first.reshape(chains, -1), second)[0]


for case in cases():
    make, count = (regression, 1) if case.startswith("regression") else (skewed_modes, 5)
    for log_density in (make(np), jax.jit(make(jnp))):
        work = partial(bridge, log_density, shared(case), count)
        report(case, least_seconds(work), work())
