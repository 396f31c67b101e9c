"""dynamax's filter, jitted with its gradient, under L-BFGS. Compiling is not timed.

SciPy's L-BFGS-B fits one series at a time: the first 8 of a batch, or the first steps of the long one. Optax's L-BFGS
fits a part of a batch under vmap, all of it jitted. Times are scaled to the whole. dynamax has no diffuse start, so
the states start with a variance of 1000.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from dynamax.linear_gaussian_ssm.inference import lgssm_filter, make_lgssm_params
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import minimize
from suite_peer import cases, least_seconds, report, shared

COMPARED_SERIES = 8
# The data, the states of the trend, the seasons, and the series that are fitted under vmap.
CASES = {
    "trend and season, 144 steps": ("air", 2, 12, 0),
    "trend, 10007 steps": ("medium", 2, 1, 0),
    "trend, 100000 steps": ("long", 2, 1, 0),
    "trend and season, 1000 series of 144 steps": ("many", 2, 12, 8),
    "level, 1000 series of 97 steps": ("levels", 1, 1, 64),
}

Objective = Callable[[jax.Array, jax.Array], jax.Array]
Fit = Callable[[], NDArray[np.float64]]


def model(trend: int, seasons: int) -> tuple[Objective, NDArray[np.float64]]:
    """The loss of scales z in units of the series' changes, and their start. The observation's comes first."""
    rotation = np.eye(seasons - 1, k=-1)
    rotation[:1] = -1
    transition = block_diag(np.triu(np.ones((trend, trend))), rotation)
    states = len(transition)
    noisy = trend + (seasons > 1)
    loading = np.isin(np.arange(states), [0, trend]).astype(float)[None]

    def loss(z: jax.Array, y: jax.Array) -> jax.Array:
        variances = z**2 * jnp.var(jnp.diff(y))
        noise = jnp.diag(jnp.zeros(states).at[:noisy].set(variances[1:]))
        parameters = make_lgssm_params(
            jnp.zeros(states), 1000 * jnp.eye(states), transition, noise, loading, variances[:1, None]
        )
        return -jnp.asarray(lgssm_filter(parameters, y[:, None]).marginal_loglik) / len(y)

    return loss, np.array([0.5, 0.5, 0.02, 0.1][: noisy + 1])


def in_turn(loss: Objective, start: NDArray[np.float64], y: NDArray[np.float64]) -> Fit:
    jitted = jax.jit(jax.value_and_grad(loss))
    columns = list(jnp.asarray(y.T))

    def objective(z: NDArray[np.float64], series: jax.Array) -> tuple[float, NDArray[np.float64]]:
        value, gradient = jitted(z, series)
        return float(value), np.asarray(gradient)

    return lambda: np.array(
        [minimize(objective, start, (series,), jac=True, method="L-BFGS-B").x for series in columns]
    )


def together(loss: Objective, start: NDArray[np.float64], y: NDArray[np.float64]) -> Fit:
    solver = optax.lbfgs()

    def fit(series: jax.Array) -> jax.Array:
        def own(z: jax.Array) -> jax.Array:
            return loss(z, series)

        def step(carry: tuple[Any, Any]) -> tuple[Any, Any]:
            z, state = carry
            value, gradient = optax.value_and_grad_from_state(own)(z, state=state)
            change, state = solver.update(gradient, state, z, value=value, grad=gradient, value_fn=own)
            return z + change, state

        def goes_on(carry: tuple[Any, Any]) -> jax.Array:
            count = optax.tree.get(carry[1], "count")
            steepest = jnp.abs(optax.tree.get(carry[1], "grad")).max()
            return jnp.asarray((count == 0) | ((count < 50) & (steepest > 1e-3)))

        first = jnp.asarray(start)
        return jnp.asarray(jax.lax.while_loop(goes_on, step, (first, solver.init(first)))[0])

    jitted = jax.jit(jax.vmap(fit))
    columns = jnp.asarray(y.T)
    return lambda: np.asarray(jitted(columns))


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    for case in cases():
        data, trend, seasons, count = CASES[case]
        y = shared(data)
        y = y.reshape(len(y), -1)
        # How far Credence's result on the whole lies from its result on the part.
        steps, gap = shared(f"{data}_part") if data in ("medium", "long") else (len(y), 0)
        for method, width in [(in_turn, COMPARED_SERIES), (together, count)][: 1 + (count > 0)]:
            part = y[: int(steps), :width]
            fit = method(*model(trend, seasons), part)
            scales = np.linalg.norm(fit(), axis=1) * np.diff(part, axis=0).std(axis=0)
            report(case, least_seconds(fit, 0) * y.size / part.size, scales[:COMPARED_SERIES].mean() + gap)


if __name__ == "__main__":
    main()
