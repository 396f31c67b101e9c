"""dynamax's filter and smoother, jitted and mapped over the series. Covariances that series share are found once."""

import time
from typing import Any

import jax
import jax.numpy as jnp
from dynamax.linear_gaussian_ssm.inference import lgssm_filter, lgssm_smoother, make_lgssm_params
from suite_peer import cases, least_seconds, report, shared

jax.config.update("jax_enable_x64", True)


def measure(case: str) -> None:
    work, name = case.split("_", 1)
    keys = ("transition", "observation", "state_noises", "observation_noises", "theta", "y")
    transition, observation, state_noises, noises, theta, y = (jnp.asarray(shared(f"{name}.{key}")) for key in keys)
    states = len(transition)
    own = 0 if theta.ndim == 2 else None

    def parameters(at: Any) -> Any:
        weights = jnp.exp(at)
        scale = weights[-1] if name.startswith("dense") else 1.0
        initial = (jnp.zeros(states), 1e6 * jnp.eye(states))
        dynamics = (scale * transition, jnp.tensordot(weights, state_noises, 1))
        return make_lgssm_params(*initial, *dynamics, scale * observation, jnp.tensordot(weights, noises, 1))

    def log_likelihood(at: Any, series: Any) -> Any:
        return lgssm_filter(parameters(at), series).marginal_loglik

    def smoothed(at: Any, series: Any) -> Any:
        found = lgssm_smoother(parameters(at), series)
        return found.smoothed_means, found.smoothed_covariances

    if len(y) == 1:
        y, total, smooth = y[0], log_likelihood, smoothed
    else:
        each = jax.vmap(log_likelihood, (own, 0))
        total, smooth = (lambda at, series: each(at, series).sum()), jax.vmap(smoothed, (own, 0), (0, own))
    run = jax.jit(jax.value_and_grad(total) if work == "gradient" else smooth).lower(theta, y).compile()
    start = time.perf_counter()
    first, second = jax.block_until_ready(run(theta, y))
    seconds = time.perf_counter() - start
    if seconds < 1:  # a longer run is not repeated
        seconds = least_seconds(lambda: jax.block_until_ready(run(theta, y)), 0.2)
    if work == "gradient":
        check = (first + second[..., 0].sum()) / y.size
    else:
        check = first[..., 20, 0].ravel()[-1] + second[..., -20, 0, 0].ravel()[-1]
    report(case, seconds, check)


if __name__ == "__main__":
    for each_case in cases():
        measure(each_case)
