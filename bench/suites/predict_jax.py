"""Jitted predictions with Credence's weights, on all rows at once and in chunks of two sizes.

The timed call draws its own noise. The check is of the same function on Credence's.
"""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, random
from jax_models import MODELS
from suite_peer import cases, least_seconds, report, shared

Predict = Callable[[Any, Array, Array], Any]


def in_chunks(predict: Predict, chunk: int, parameters: Any, queries: Array, noise: Array) -> Any:
    if chunk == len(queries):
        return predict(parameters, queries, noise)
    parts = jax.lax.map(lambda rows: predict(parameters, rows, noise), queries.reshape(-1, chunk, queries.shape[1]))
    return jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:]), parts)


def time_setting(predict: Predict, parameters: Any, queries: Array, noise: Array) -> float:
    def with_own_noise(parameters: Any, queries: Array, key: Array) -> Any:
        return predict(parameters, queries, random.normal(key, noise.shape, noise.dtype))

    key = random.key(0)
    compiled = jax.jit(with_own_noise).lower(parameters, queries, key).compile()

    def work() -> None:
        results = compiled(parameters, queries, key)
        (results[-1] if isinstance(results, tuple) else results).block_until_ready()

    return float(least_seconds(work, 0.15))


def measure(name: str, dtype: str, size: str, names: list[str]) -> None:
    rows, draws = map(int, size.split("x"))

    def get(key: str) -> Any:
        return shared(f"{name} {dtype}.{key}").astype(dtype)

    weights, _, predict = MODELS[name.partition(":")[0]](get)
    parameters, distinct, noise = jax.device_put(weights), get("x"), jnp.asarray(get(f"noise{draws}"))
    # The other rows repeat these.
    results = jax.tree.leaves(jax.jit(predict)(parameters, distinct[:rows], noise))
    counts = np.bincount(np.arange(rows) % len(distinct))
    check = sum(float(np.average(np.asarray(each, float), 0, counts).mean()) for each in results)

    queries = jnp.asarray(np.resize(distinct, (rows, distinct.shape[1])))
    wanted = {min(rows, max(each // (draws if noise.size else 1), 1)) for each in (2000, 100_000)}
    chunks = {chunk if rows >= len(distinct) and rows % chunk == 0 else rows for chunk in wanted}
    for chunk in sorted(chunks):  # the small one first, so that the peak memory in its line is its own
        seconds = time_setting(partial(in_chunks, predict, chunk), parameters, queries, noise)
        for case in names:
            report(case, seconds, check)


def main() -> None:
    for (name, dtype, size), names in groupby(cases(), lambda case: case.split()[:3]):
        measure(name, dtype, size, list(names))


if __name__ == "__main__":
    main()
