"""NumPyro's SVI for the cases of vi.cpp: every step inside one compiled scan, in float32, its quicker precision."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from numpyro.infer import SVI, Trace_ELBO, autoguide, init_to_value
from suite_peer import cases, least_seconds, report, shared

COMPONENTS = 10
GUIDES = {
    "mean_field": autoguide.AutoDiagonalNormal,
    "full_covariance": autoguide.AutoMultivariateNormal,
    "low_rank": partial(autoguide.AutoLowRankMultivariateNormal, rank=3),
}


def faithful(y: jax.Array) -> None:
    weights = numpyro.sample("weights", dist.Dirichlet(jnp.ones(COMPONENTS) / COMPONENTS))
    loc = numpyro.sample("loc", dist.Normal(0, 1).expand([COMPONENTS, 2]).to_event())
    scale = numpyro.sample("scale", dist.HalfNormal(2).expand([COMPONENTS, 2]).to_event())
    correlation = numpyro.sample("correlation_tril", dist.LKJCholesky(2, jnp.ones(COMPONENTS)).to_event())
    components = dist.MultivariateNormal(loc, scale_tril=scale[..., None] * correlation)
    with numpyro.plate("rows", len(y)):
        numpyro.sample("y", dist.MixtureSameFamily(dist.Categorical(weights), components), obs=y)


def logistic(total: int, x: jax.Array, y: jax.Array) -> None:
    beta = numpyro.sample("beta", dist.Normal(0, 1).expand([x.shape[1]]).to_event())
    with numpyro.plate("rows", len(y)), numpyro.handlers.scale(scale=total / len(y)):
        numpyro.sample("y", dist.Bernoulli(logits=x @ beta), obs=y)


def problem(name: str) -> tuple[Any, list[jax.Array], dict[str, jax.Array]]:
    """The model, its data and its start."""
    y = jnp.asarray(shared(f"{name}_y"))
    if name == "faithful":
        start = {
            "weights": jnp.ones(COMPONENTS) / COMPONENTS,
            "loc": y[:COMPONENTS],
            "scale": jnp.ones((COMPONENTS, 2)),
            "correlation_tril": jnp.tile(jnp.eye(2), (COMPONENTS, 1, 1)),
        }
        return faithful, [y], start
    x = jnp.asarray(shared(f"{name}_x"))
    return partial(logistic, len(y)), [x, y], {"beta": jnp.zeros(x.shape[1])}


def time_case(case: str) -> None:
    name, family = case.split()[:2]
    steps, samples, batch_size = (int(number) for number in shared(case))
    model, data, start = problem(name)
    guide = GUIDES[family](model, init_loc_fn=init_to_value(values=start))
    svi = SVI(model, guide, numpyro.optim.Adam(0.01), Trace_ELBO(samples))
    first = svi.init(jax.random.key(0), *data)
    # Rows that were drawn beforehand are quicker than a plate's own subsampling.
    batches = jax.random.randint(jax.random.key(1), (steps, batch_size), 0, len(data[0]))

    @jax.jit
    def train(state: Any, tables: list[jax.Array], rows: jax.Array) -> Any:
        def step(now: Any, batch: jax.Array) -> Any:
            return svi.update(now, *(table[batch] if batch_size else table for table in tables))

        return jax.lax.scan(step, state, rows)[1]

    losses = []
    seconds = least_seconds(lambda: losses.append(train(first, data, batches).block_until_ready()))
    report(case, seconds / steps, losses[-1][-steps // 10 :].mean())


if __name__ == "__main__":
    numpyro.enable_validation(False)
    for each in cases():
        time_case(each)
