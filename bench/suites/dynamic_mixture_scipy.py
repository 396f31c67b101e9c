"""Baselines for the dynamic mixture, which no Python package has: compiled JAX for the gradient, with a fixed rule for
the normaliser; rejection in NumPy; and SciPy's vectorised tanh-sinh integrator for the cdf."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import integrate
from suite_peer import cases, least_seconds, report, shared

jax.config.update("jax_enable_x64", True)
P, X = shared("parameters"), shared("x")
T = np.linspace(-4, 4, 257)
NODES = np.exp(np.pi / 2 * np.sinh(T))
WEIGHTS = NODES * np.pi / 2 * np.cosh(T) * (T[1] - T[0])


def kernel(xp: Any, p: Any, x: Any) -> Any:
    weight = 0.5 + xp.arctan((x - p[2]) / p[3]) / np.pi
    hazard = xp.exp(p[0] * (xp.log(x) - xp.log(p[1])))
    tail = xp.exp(-(1 / p[5] + 1) * xp.log1p(p[5] / p[4] * x)) / p[4]
    return (1 - weight) * p[0] / x * hazard * xp.exp(-hazard) + weight * tail


def sample(count: int) -> Any:
    random = np.random.Generator(np.random.SFC64(0))
    kept = []
    while count > 0:
        hazards, u = random.standard_exponential((2, 16384)), random.random((2, 16384))
        x = np.stack([P[1] * hazards[0] ** (1 / P[0]), P[4] / P[5] * np.expm1(P[5] * hazards[1])])
        weight = 0.5 + np.arctan((x - P[2]) / P[3]) / np.pi
        weight[0] = 1 - weight[0]
        # Pairs in a random order, so that each proposal is from either component with probability 1/2.
        swap = random.random(16384) < 0.5
        accepted = np.where(swap, (u < weight)[::-1], u < weight)
        kept.append(np.where(swap, x[::-1], x).T[accepted.T][:count])
        count -= len(kept[-1])
    return np.concatenate(kept)


def cdf(x: Any) -> Any:
    with np.errstate(all="ignore"):
        masses = integrate.tanhsinh(lambda t: kernel(np, P, t), 0, np.append(x, np.inf), rtol=1e-11).integral
    return masses[:-1] / masses[-1]


def work_of(case: str) -> Callable[[], Any]:
    kind, size = case.split("_")
    if kind == "sample":
        return lambda: sample(int(size))
    if kind == "cdf":
        return lambda: cdf(X[: int(size)])
    p, x = jnp.asarray(P), jnp.asarray(X[: int(size)])
    gradient = jax.jit(jax.grad(lambda p: jnp.log(kernel(jnp, p, x)).mean() - jnp.log(WEIGHTS @ kernel(jnp, p, NODES))))
    return lambda: gradient(p).block_until_ready()


if __name__ == "__main__":
    for name in cases():
        work = work_of(name)
        report(name, least_seconds(work, 0.3), np.minimum(np.asarray(work()), 5).mean())
