"""Writes censored.txt and varying_slopes.txt: bounds about NumPyro's posterior means and standard deviations."""

from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpy.typing import NDArray
from numpyro import deterministic, sample
from numpyro import distributions as dist
from numpyro.infer import MCMC, NUTS

FOLDER = Path(__file__).resolve().parent
DATA = FOLDER.parents[1] / "data"
# In posterior standard deviations: about four Monte Carlo errors at 700 effective draws.
MEAN_TOLERANCE, SD_TOLERANCE = 0.15, 0.11


def standardised(column: pd.Series) -> NDArray[np.float64]:
    return np.asarray((column - column.mean()) / column.std())


def varying_slopes() -> None:
    """Centred, and with the correlation's own Beta prior, so that it shares no parameterisation with the example."""
    table = pd.read_csv(DATA / "sitka.csv")
    group, trees = pd.factorize(table["tree"])
    intercept, slope = (sample(name, dist.Normal()) for name in ("intercept", "slope"))
    intercept_scale, slope_scale = (sample(name, dist.Exponential()) for name in ("intercept_scale", "slope_scale"))
    correlation = deterministic("correlation", 2 * sample("_share", dist.Beta(2, 2)) - 1)
    intercepts = sample("_intercepts", dist.Normal(intercept, intercept_scale).expand([len(trees)]))
    expected = slope + correlation * slope_scale * (intercepts - intercept) / intercept_scale
    slopes = sample("_slopes", dist.Normal(expected, slope_scale * jnp.sqrt(1 - correlation**2)))
    mean = intercepts[group] + slopes[group] * standardised(table["Time"])
    sample("_y", dist.Normal(mean, sample("noise", dist.Exponential())), obs=standardised(table["size"]))


def censored() -> None:
    table = pd.read_csv(DATA / "veteran.csv")
    shape, log_scale = sample("shape", dist.LogNormal()), sample("intercept", dist.Normal(0, 10))
    for name in ("karno", "age", "trt"):
        log_scale += sample(f"beta_{name}", dist.Normal()) * standardised(table[name])
    log_hazard_sum = shape * (np.log(table["time"].to_numpy()) - log_scale)
    numpyro.factor("_time", table["status"].to_numpy() * (jnp.log(shape) + log_hazard_sum) - jnp.exp(log_hazard_sum))


def write_bounds(model: Callable[[], None]) -> None:
    mcmc = MCMC(NUTS(model, target_accept_prob=0.9), num_warmup=1000, num_samples=40_000, progress_bar=False)
    mcmc.run(jax.random.PRNGKey(0))
    lines = [f"# From NumPyro {numpyro.__version__}, by {Path(__file__).name}.", "max_rhat LESS 1.01"]
    for name, draws in mcmc.get_samples().items():
        if name.startswith("_"):
            continue
        sd = float(draws.std())
        for kind, value, tolerance in (("mean", float(draws.mean()), MEAN_TOLERANCE), ("sd", sd, SD_TOLERANCE)):
            lines.append(f"{name}_{kind} GREATER {value - tolerance * sd:.4f}")
            lines.append(f"{name}_{kind} LESS {value + tolerance * sd:.4f}")
    (FOLDER / f"{model.__name__}.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    numpyro.enable_x64()
    write_bounds(censored)
    write_bounds(varying_slopes)
