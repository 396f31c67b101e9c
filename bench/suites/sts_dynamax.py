"""dynamax's filter, jitted with its gradient, under L-BFGS. Compiling is not timed.

One series is fitted by SciPy's L-BFGS-B, and the long one on its first steps only, scaled to all. A batch is fitted by
Optax's L-BFGS under vmap, all of it jitted; with seasons, on 16 series, scaled to all. dynamax has no diffuse start,
so the states start with a variance of 1000.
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
# The data, the states of the trend, the seasons, and the series that are fitted.
CASES = {
    "trend and season, 144 steps": ("air", 2, 12, 1),
    "trend, 100000 steps": ("long", 2, 1, 1),
    "trend and season, 1000 series of 144 steps": ("many", 2, 12, 16),
    "level, 1000 series of 97 steps": ("levels", 1, 1, 1000),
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


def one_series(loss: Objective, start: NDArray[np.float64], y: NDArray[np.float64]) -> Fit:
    jitted = jax.jit(jax.value_and_grad(loss))
    series = jnp.asarray(y[:, 0])

    def objective(z: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        value, gradient = jitted(z, series)
        return float(value), np.asarray(gradient)

    return lambda: np.asarray(minimize(objective, start, jac=True, method="L-BFGS-B").x)[None]


def many_series(loss: Objective, start: NDArray[np.float64], y: NDArray[np.float64]) -> Fit:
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
        steps, gap = shared("long_part") if data == "long" else (len(y), 0)
        part = y[: int(steps), :count]
        fit = (one_series if count == 1 else many_series)(*model(trend, seasons), part)
        scales = np.linalg.norm(fit(), axis=1) * np.diff(part, axis=0).std(axis=0)
        report(case, least_seconds(fit) * y.size / part.size, scales[:COMPARED_SERIES].mean() + gap)


if __name__ == "__main__":
    main()
