"""Jitted predictions with Credence's weights, on all rows at once and in chunks of two sizes.

The timed call draws its own noise. The check is of the same function on Credence's.
"""

import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, nn, random
from suite_peer import cases, least_seconds, report, shared
from workloads import DEFAULTS

sys.path.append(str(Path(__file__).parents[1] / "peers"))
import jax_peer

Predict = Callable[[Any, Array, Array], Any]
FLOW_STEPS, BINS, BOUND, LEAST = 4, 8, 5.0, 1e-3


def spline_step(weights: list[Array], x: Array) -> tuple[Array, Array]:
    """One autoregressive rational quadratic spline and its log slopes. Rows lie last, so that loops vectorise."""
    w0, b0, w1, b1, *heads = weights
    hidden = nn.relu(w1 @ nn.relu(w0 @ x + b0[:, None]) + b1[:, None])
    raw = [
        (w @ hidden + b[:, None]).reshape(len(x), -1, x.shape[1]) for w, b in zip(heads[::2], heads[1::2], strict=True)
    ]
    widths, heights = (2 * BOUND * (nn.softmax(each, 1) * (1 - LEAST) + LEAST / BINS) for each in raw[:2])
    slopes = jnp.pad(raw[2], ((0, 0), (1, 1), (0, 0)))
    is_inside = jnp.abs(x) <= BOUND
    offset = jnp.where(is_inside, x + BOUND, 0)
    x0 = y0 = edge = level = jnp.zeros_like(x)
    width, height, left, right = widths[:, 0], heights[:, 0], slopes[:, 0], slopes[:, 1]
    for k in range(1, BINS):  # unrolled selections fuse, where a search and gathers do not
        edge, level = edge + widths[:, k - 1], level + heights[:, k - 1]
        pairs = zip(
            (edge, level, widths[:, k], heights[:, k], slopes[:, k], slopes[:, k + 1]),
            (x0, y0, width, height, left, right),
            strict=True,
        )
        x0, y0, width, height, left, right = (jnp.where(offset >= edge, new, old) for new, old in pairs)
    left, right = (nn.softplus(each + float(np.log(np.expm1(1 - LEAST)))) + LEAST for each in (left, right))
    s, p = height / width, (offset - x0) / width
    rising, falling = s * p + left * (1 - p), s * (1 - p) + right * p
    total = p * rising + (1 - p) * falling
    log_slope = jnp.log(jnp.square(s / total) * ((1 - p) * rising + p * falling))
    return jnp.where(is_inside, y0 + height * p * rising / total - BOUND, x), jnp.where(is_inside, log_slope, 0)


def flow_density(parameters: Any, queries: Array, _: Array) -> Array:
    shift, log_scale, steps = parameters
    x = ((queries - shift) * jnp.exp(-log_scale)).T
    total = -log_scale[:, None] - jax_peer.HALF_LOG_2PI
    for weights in reversed(steps):
        x, log_slope = spline_step(weights, x)
        total = total + log_slope
    return jnp.sum(total - 0.5 * x * x, 0)


@cache
def model(name: str) -> tuple[Predict, Any]:
    """The function, and Credence's weights in the form that it takes."""

    def get(key: str) -> Any:
        return shared(f"{name}.{key}")

    def for_softplus(key: str) -> Any:
        return np.log(np.expm1(np.exp(get(key))))

    def gp(i: int) -> jax_peer.SparseGP:
        kernel = (for_softplus(f"{i}.kernel.{key}") for key in ("lengthscales", "variance"))
        return jax_peer.SparseGP(*kernel, *(get(f"{i}.{key}") for key in ("inducing_points", "q_mu", "q_sqrt")))

    def network(*layers: int) -> list[Any]:
        return [each for i in layers for each in (get(f"{i}.weight").T.copy(), get(f"{i}.bias"))]

    def masked(step: int) -> list[Any]:
        keys = [f"0.{step}.{part}" for part in ("hidden0", "hidden1", "widths", "heights", "slopes")]
        return [each for key in keys for each in (get(f"{key}_weight") * get(f"{key}_mask"), get(f"{key}_bias"))]

    if name == "flow":
        return flow_density, (get("0.shift"), get("0.log_scale"), [masked(step) for step in range(FLOW_STEPS)])
    weights: dict[str, Callable[[], Any]] = {
        "motor": lambda: (None, None, gp(1), gp(2)),
        "spiral": lambda: (get("0.logits"), get("0.loc").T.copy(), for_softplus("0.scale").T.copy()),
        "dgp": lambda: (gp(0), gp(1), for_softplus("2.variance")),
        "vae": lambda: (network(0, 2), network(5, 7)),
    }
    return getattr(jax_peer, name)(DEFAULTS[name], np.random.default_rng(0)).predict, weights[name]()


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


@cache
def measure(name: str, dtype: str, size: str) -> tuple[float, float]:
    rows, draws = map(int, size.split("x"))
    predict, weights = model(name)
    parameters = jax.tree.map(lambda each: jnp.asarray(each, dtype), weights)
    distinct = shared(f"{name}.x")
    queries = jnp.asarray(np.resize(distinct, (rows, distinct.shape[1])), dtype)
    noise = jnp.asarray(shared(f"{name}.noise{draws}") if draws > 1 else np.zeros((1, 0)), dtype)
    chunks = {rows} if rows < len(distinct) else {min(rows, each // draws) for each in (2000, 100_000)}
    seconds = min(time_setting(partial(in_chunks, predict, chunk), parameters, queries, noise) for chunk in chunks)
    # The other rows repeat these.
    results = jax.jit(predict)(parameters, queries[: len(distinct)], noise)
    return seconds, sum(float(np.mean(np.asarray(each), dtype=np.float64)) for each in jax.tree.leaves(results))


def main() -> None:
    for case in cases():
        name, dtype, size, call = case.split()
        if call in ("direct", "distribution"):
            report(case, *measure(name, dtype, size))


if __name__ == "__main__":
    main()
