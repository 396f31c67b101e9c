"""The work of an example that trains a model, in hand-written JAX. It prints one of its metrics.

It computes what the plots would show, in NumPy where compiling would take longer, and draws none.
"""

import sys
import tempfile
from collections.abc import Callable
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jax_models as models
import numpy as np
from jax import export
from jax_training import adam
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
DATA = Path(__file__).parents[2] / "data"
RANDOM = np.random.default_rng(0)


def read(name: str) -> Array:
    return np.loadtxt(DATA / f"{name}.csv", delimiter=",", skiprows=1)


def train(
    model: Any, x: Array, y: Array | None, batch: int, noise_width: int, rates: Array, rounds: int | None = None
) -> tuple[Any, Array]:
    """The last parameters, or those after each round, and the loss of each step."""
    rows = RANDOM.integers(len(x), size=(len(rates), batch), dtype=np.int32) if batch < len(x) else None

    def run(start: Any, tables: Any, rows: Any, rates: Any) -> Any:
        def loss(at: Any, own: Any) -> Any:
            chosen, key = own
            noise = jax.random.normal(key, (batch, noise_width), x.dtype)
            return model.loss(at, *jax.tree.map(lambda t: t if chosen is None else t[chosen], tables), noise, len(x))

        keys = jax.random.split(jax.random.key(0, impl="unsafe_rbg"), len(rates))
        return adam(loss, start, (rows, keys), rates, rounds)

    parameters, losses = jax.jit(run)(model.parameters, (x, y), rows, rates.astype(x.dtype))
    return jax.device_get(parameters), np.asarray(losses)


def new_gp(layer: int, inputs: Array, variance: float, q_scale: float) -> Weights:
    return {
        f"{layer}.kernel.lengthscales": np.log(inputs.std(0) * np.sqrt(inputs.shape[1])),
        f"{layer}.kernel.variance": np.log(np.array(variance)),
        f"{layer}.inducing_points": RANDOM.choice(inputs, 20, replace=False),
        f"{layer}.q_mu": np.zeros((20, 1)),
        f"{layer}.q_sqrt": q_scale * np.eye(20)[None],
    }


def mixture_quantiles(mean: Any, scale: Any, levels: Array) -> Any:
    """Of equal mixtures of normals, [components, N], by Newton's method within a bracket. Gives [levels, N]."""

    def step(_: int, state: Any) -> Any:
        x, low, high = state
        z = (x[:, None] - mean) / scale
        excess = jax.scipy.special.ndtr(z).mean(1) - levels[:, None]
        low, high = jnp.where(excess < 0, x, low), jnp.where(excess < 0, high, x)
        newton = x - excess / (jnp.exp(-0.5 * z * z - models.HALF_LOG_2PI) / scale).mean(1)
        return jnp.where((newton >= low) & (newton <= high), newton, (low + high) / 2), low, high

    each = mean + scale * jax.scipy.special.ndtri(levels)[:, None, None]
    return jax.lax.fori_loop(0, 8, step, (each.mean(1), each.min(1), each.max(1)))[0]


def keep(model: Any, parameters: Any) -> None:
    """Saves the weights, and exports the prediction for any number of rows."""
    predict = jax.jit(lambda x, noise: model.predict(parameters, x, noise))
    shapes = (jax.ShapeDtypeStruct(shape, np.float64) for shape in (export.symbolic_shape("rows, 1"), (100, 2)))
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "model"), *jax.tree.leaves(parameters))
        Path(folder, "model.mlir").write_bytes(export.export(predict)(*shapes).mlir_module_serialized)


def motorcycle() -> float:
    x, y = np.hsplit(read("motor")[:, :2], 2)
    x, y = x / x.max(), (y - y.mean()) / y.std()

    def shallow_loss(at: Any, x: Any, y: Any, _: Any, rows: int) -> Any:
        mean, variance = at[0].marginals(x)
        return at[0].kl() / rows + models.normal_loss(jnp.square(y - mean) + variance, at[1])

    shallow = models.gp_at(new_gp(0, x, 1, 1).__getitem__, 0), np.log(np.array(0.1))
    (gp, _), _ = train(models.Model(shallow, shallow_loss, lambda *_: None), x, y, len(x), 0, np.full(2000, 5e-3))

    latents = RANDOM.normal(size=x.shape)
    weights = {"0.loc": 0.01 * latents, "0.scale": np.full(x.shape, np.log(0.1)), "3.variance": np.log(np.array(0.01))}
    weights |= new_gp(1, np.hstack([x, latents]), 1, 1e-5) | new_gp(2, latents, 1, 1e-5)
    deep = models.motor(weights.__getitem__)
    parameters, losses = train(deep, x, y, len(x), 2, np.full(20_000, 5e-3))
    keep(deep, parameters)
    grid = np.linspace(x.min() - 0.1, x.max() + 0.1, 200)[:, None]

    def shown(gp: Any, parameters: Any, noise: Any) -> Any:
        mean, variance = jax.vmap(lambda one: deep.predict(parameters, grid, one[None]))(noise[:1000])
        mean, scale = mean[..., 0], jnp.sqrt(variance[..., 0])
        bands = mixture_quantiles(mean, scale, np.array([0.025, 0.25, 0.75, 0.975]))
        ends = deep.predict(parameters, np.array([[0.1], [0.6]]), noise)
        return mean.mean(0), mean[:25], scale[:25], bands, ends, gp.marginals(grid)

    _, mean, scale, *_ = jax.device_get(jax.jit(shown)(gp, parameters, RANDOM.normal(size=(5000, 2))))
    RANDOM.normal(mean, scale)
    return float(losses[-500:].mean())


def new_mixture(points: Array) -> Any:
    """64 components, started by k-means."""
    centres = RANDOM.choice(points, 64, replace=False)
    for _ in range(10):
        members = np.eye(64, dtype=np.float32)[np.square(points[:, None] - centres).sum(2).argmin(1)]
        counts = members.sum(0)[:, None] + 1
        centres = (members.T @ points + centres) / counts
    squares = np.square(points - members @ centres)
    log_scale = np.log((members.T @ squares + squares.mean(0)) / counts) / 2
    return models.spiral({"0.logits": np.log(counts[:, 0]), "0.loc": centres, "0.scale": log_scale}.__getitem__)


def spiral() -> float:
    points = read("spiral").astype(np.float32)
    model = new_mixture(points)
    parameters, losses = train(model, points, None, 128, 0, np.full(400, 5e-3))
    jax.block_until_ready(jax.jit(model.predict)(parameters, RANDOM.random((40_000, 2), np.float32), None))
    logits, loc, log_scale = parameters
    chosen = (logits + RANDOM.gumbel(size=(len(points), len(logits)))).argmax(1)
    RANDOM.normal(loc[:, chosen], np.exp(log_scale[:, chosen]))
    return float(losses[-40:].mean())


def uniform(inputs: int, *shape: int) -> Array:
    return np.asarray(RANDOM.uniform(-1, 1, shape) / np.sqrt(inputs), np.float32)


def vae() -> float:
    grey = read("digits")[:, :-1]
    images, is_test = (grey > grey.max() / 2).astype(np.float32), np.arange(len(grey)) % 5 == 0
    weights: Weights = {}
    for layer, (inputs, units) in {0: (64, 128), 2: (128, 16), 5: (8, 128), 7: (128, 64)}.items():
        weights |= {f"{layer}.weight": uniform(inputs, units, inputs), f"{layer}.bias": uniform(inputs, units)}
    model = models.vae(weights.__getitem__)
    parameters, _ = train(model, images[~is_test], None, 64, 8, np.full(4600, 1e-3))

    encode, decode = (partial(models.apply, half, activation=lambda x: np.maximum(x, 0)) for half in parameters)
    codes, raw_scales = np.hsplit(encode(images[is_test]), 2)
    np.linalg.svd(codes - codes.mean(0), full_matrices=False)
    noise = RANDOM.standard_normal((100, 36, 8), np.float32)
    for latents in (codes[:36] + np.logaddexp(0, raw_scales[:36]) * noise, noise[:1]):
        np.mean(1 / (1 + np.exp(-decode(latents))), 0)
    test = np.tile(images[is_test], (100, 1))
    return -float(jax.jit(model.loss)(parameters, test, None, RANDOM.standard_normal((len(test), 8), np.float32), 0))


def new_flow(points: Array) -> Any:
    """Four splines of 16 bins. In the plane the networks see one coordinate, and shape the other's spline."""
    weights = {"0.shift": points.mean(0), "0.log_scale": np.log(points.std(0))}
    for step in range(models.FLOW_STEPS):
        seen = np.eye(2, dtype=np.float32)[step % 2]
        masks = {"hidden0": np.tile(seen, (32, 1)), "hidden1": np.ones((32, 32), np.float32)}
        for part, count in (("widths", 16), ("heights", 16), ("slopes", 15)):
            masks[part] = np.tile(np.repeat(1 - seen, count)[:, None], 32)
        for part, mask in masks.items():
            key, inputs, scale = f"0.{step}.{part}", max(int(mask[0].sum()), 1), float(part.startswith("hidden"))
            weights |= {f"{key}_mask": mask, f"{key}_weight": scale * uniform(inputs, *mask.shape)}
            weights[f"{key}_bias"] = scale * uniform(inputs, len(mask))
    return models.flow(weights.__getitem__, bound=3.0)


def curve(share: Array) -> Array:
    angle = 5 * np.pi * share
    return np.asarray(angle[:, None] / 20 * np.stack([np.cos(angle), np.sin(angle)], 1), np.float32)


def mean_log_density(predict: Any, parameters: Any, points: Array) -> float:
    """In blocks of one size, so that it compiles once."""
    return float(np.mean([predict(parameters, block, None) for block in points.reshape(-1, 5000, 2)]))


def flow() -> float:
    drawn = curve(RANDOM.random(1_295_000)) + 0.02 * RANDOM.standard_normal((1_295_000, 2), np.float32)
    validation, test, points = np.split(drawn, [5000, 15_000])
    rates = np.repeat(0.0025 * (1 + np.cos(np.pi * np.arange(10) / 10)), 500)
    nodes = curve((np.arange(2000) + 0.5) / 2000)
    truth = models.spiral(
        {"0.logits": 0 * nodes[:, 0], "0.loc": nodes, "0.scale": np.log(np.full_like(nodes, 0.02))}.__getitem__
    )
    mean_log_density(jax.jit(truth.predict), truth.parameters, test)
    for model in (new_mixture(points[:2048]), new_flow(points)):
        rounds, _ = train(model, points, None, 256, 0, rates, rounds=10)
        score = partial(mean_log_density, jax.jit(model.predict))
        best = max((jax.tree.map(itemgetter(i), rounds) for i in range(10)), key=partial(score, points=validation))
        score(best, RANDOM.random((40_000, 2), np.float32))
        result = score(best, test)
    return result


if __name__ == "__main__":
    examples: list[Callable[[], float]] = [motorcycle, spiral, vae, flow]
    print({each.__name__: each for each in examples}[sys.argv[1]]())
