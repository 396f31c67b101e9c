"""The work of an example that trains a model, without its plots, in hand-written JAX. It prints one of its metrics."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jax_models as models
import numpy as np
from jax_training import adam
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]
DATA = Path(__file__).parents[2] / "data"
RANDOM = np.random.default_rng(0)


def read(name: str) -> Array:
    return np.loadtxt(DATA / f"{name}.csv", delimiter=",", skiprows=1)


def train(model: Any, x: Array, y: Array | None, batch: int, noise_width: int, rates: Array) -> tuple[Any, Array]:
    """The last parameters, and the loss of each step."""
    rows = RANDOM.integers(len(x), size=(len(rates), batch), dtype=np.int32) if batch < len(x) else None

    def run(start: Any, tables: Any, rows: Any, rates: Any) -> Any:
        def loss(at: Any, own: Any) -> Any:
            chosen, key = own
            noise = jax.random.normal(key, (batch, noise_width), x.dtype)
            return model.loss(at, *jax.tree.map(lambda t: t if chosen is None else t[chosen], tables), noise, len(x))

        keys = jax.random.split(jax.random.key(0, impl="unsafe_rbg"), len(rates))
        return adam(loss, start, (rows, keys), rates)

    parameters, losses = jax.jit(run)(model.parameters, (x, y), rows, rates.astype(x.dtype))
    return parameters, np.asarray(losses)


def new_gp(layer: int, inputs: Array, variance: float, q_scale: float) -> Weights:
    return {
        f"{layer}.kernel.lengthscales": np.log(inputs.std(0) * np.sqrt(inputs.shape[1])),
        f"{layer}.kernel.variance": np.log(np.array(variance)),
        f"{layer}.inducing_points": RANDOM.choice(inputs, 20, replace=False),
        f"{layer}.q_mu": np.zeros((20, 1)),
        f"{layer}.q_sqrt": q_scale * np.eye(20)[None],
    }


def motorcycle() -> float:
    x, y = np.hsplit(read("motor")[:, :2], 2)
    x, y = x / x.max(), (y - y.mean()) / y.std()

    def shallow_loss(at: Any, x: Any, y: Any, _: Any, rows: int) -> Any:
        mean, variance = at[0].marginals(x)
        return at[0].kl() / rows + models.normal_loss(jnp.square(y - mean) + variance, at[1])

    shallow = models.gp_at(new_gp(0, x, 1, 1).__getitem__, 0), np.log(np.array(0.1))
    train(
        models.Model(shallow, shallow_loss, lambda gp, x, _: gp[0].marginals(x)), x, y, len(x), 0, np.full(2000, 5e-3)
    )

    latents = RANDOM.normal(size=x.shape)
    weights = {"0.loc": 0.01 * latents, "0.scale": np.full(x.shape, np.log(0.1)), "3.variance": np.log(np.array(0.01))}
    weights |= new_gp(1, np.hstack([x, latents]), 1, 1e-5) | new_gp(2, latents, 1, 1e-5)
    deep = models.motor(weights.__getitem__)
    parameters, losses = train(deep, x, y, len(x), 2, np.full(20_000, 5e-3))
    grid = np.linspace(x.min() - 0.1, x.max() + 0.1, 200)[:, None]
    jax.block_until_ready(jax.jit(deep.predict)(parameters, grid, RANDOM.normal(size=(1000, 2))))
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


def flow() -> float:
    angle = 5 * np.pi * RANDOM.random(1_290_000)
    curve = angle[:, None] / 20 * np.stack([np.cos(angle), np.sin(angle)], 1)
    test, points = np.split((curve + 0.02 * RANDOM.normal(size=curve.shape)).astype(np.float32), [10_000])
    rates = np.repeat(0.0025 * (1 + np.cos(np.pi * np.arange(10) / 10)), 500)
    for model in (new_mixture(points[:2048]), new_flow(points)):
        parameters, _ = train(model, points, None, 256, 0, rates)
        score = float(np.mean(jax.jit(model.predict)(parameters, test, None)))
    return score


if __name__ == "__main__":
    examples: list[Callable[[], float]] = [motorcycle, spiral, vae, flow]
    print({each.__name__: each for each in examples}[sys.argv[1]]())
