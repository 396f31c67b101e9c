"""Hand-written JAX. A timed run draws the rows and the noise of all its steps at once, with either of two generators,
and then takes the steps in one compiled scan."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random
from jax_models import MODELS
from jax_training import adam
from train_peer import LEARNING_RATE, Problem, Settings, Train, measure

HAS_TARGETS = {"motor", "dgp", "bnn", "mdn", "matern"}


def prepare(problem: Problem) -> tuple[list[float], Settings]:
    model, steps, (total, batch, _) = MODELS[problem.name](problem.get), problem.steps, problem.sizes
    start = jax.device_put(model.parameters)
    tables = jax.device_put((problem.table("x"), problem.table("y") if problem.name in HAS_TARGETS else None))
    checked_noise = problem.get("noise")

    @jax.jit
    def train(parameters: Any, tables: Any, drawn: Any) -> Array:
        def loss(at: Any, own: Any) -> Array:
            rows, noise = own
            return model.loss(at, *jax.tree.map(lambda t: t if rows is None else t[rows], tables), noise, total)

        return adam(loss, parameters, drawn, jnp.full(steps, LEARNING_RATE, problem.dtype))[1]

    @jax.jit
    def draw(key: Array) -> Any:
        row_key, noise_key = random.split(key)
        rows = random.randint(row_key, (steps, batch), 0, total, jnp.int32) if batch < total else None
        return rows, random.normal(noise_key, (steps, *checked_noise.shape), problem.dtype)

    def with_generator(name: str) -> Train:
        key = random.key(0, impl=name)
        return lambda: float(np.asarray(train(start, tables, draw(key)))[-1])

    rows = np.tile(np.arange(batch, dtype=np.int32), (steps, 1)) if batch < total else None
    losses = np.asarray(train(start, tables, (rows, np.tile(checked_noise, (steps, 1, 1)))))[:2].tolist()
    return losses, {name: partial(with_generator, name) for name in ("threefry2x32", "unsafe_rbg")}


if __name__ == "__main__":
    measure(prepare, jax.__version__)
