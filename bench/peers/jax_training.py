"""Adam in JAX, with all the steps of a run compiled as one scan."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def adam(
    loss: Callable[[Any, Any], Array], parameters: Any, inputs: Any, rates: Array, rounds: int | None = None
) -> tuple[Any, Array]:
    """Step t takes the gradient of loss(parameters, inputs[t]), at rates[t]. Gives the result and each loss.

    Given a number of equal `rounds`, both have a leading axis for those.
    """

    def step(state: Any, given: Any) -> tuple[Any, Array]:
        parameters, first, second = state
        own, rate, epsilon = given
        value, gradients = jax.value_and_grad(loss)(parameters, own)
        first = jax.tree.map(lambda old, g: BETA1 * old + (1 - BETA1) * g, first, gradients)
        second = jax.tree.map(lambda old, g: BETA2 * old + (1 - BETA2) * jnp.square(g), second, gradients)
        parameters = jax.tree.map(lambda x, m, v: x - rate * m / (jnp.sqrt(v) + epsilon), parameters, first, second)
        return (parameters, first, second), value

    # The bias corrections are made for all steps at once, outside the loop.
    t = jnp.arange(1, len(rates) + 1, dtype=rates.dtype)
    correction = jnp.sqrt(1 - BETA2**t)
    schedule = inputs, rates * correction / (1 - BETA1**t), EPSILON * correction
    moments = jax.tree.map(jnp.zeros_like, parameters)

    def run(state: Any, steps: Any) -> tuple[Any, tuple[Any, Array]]:
        state, losses = jax.lax.scan(step, state, steps)
        return state, (state[0], losses)

    start = parameters, moments, moments
    if rounds is None:
        return run(start, schedule)[1]
    _, (each, losses) = jax.lax.scan(run, start, jax.tree.map(lambda a: a.reshape(rounds, -1, *a.shape[1:]), schedule))
    return each, losses
