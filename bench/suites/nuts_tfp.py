"""TensorFlow Probability's NUTS with windowed tuning of a diagonal metric, in float64. All chains are one batch, and
the whole call is compiled beforehand by XLA."""

import time
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from mcmc_peer import Array, Job, Run, measure
from scipy import stats

tfd = tfp.distributions


def least_ess(draws: dict[str, Array]) -> float:
    """The bulk ESS: that of the normal scores of the ranks, in half chains."""
    chains, length = next(iter(draws.values())).shape[:2]
    table = np.concatenate([x.reshape(chains * length, -1) for x in draws.values()], axis=1)
    scores = stats.norm.ppf((stats.rankdata(table, axis=0) - 3 / 8) / (len(table) + 1 / 4))
    halves = scores.reshape(2 * chains, length // 2, -1).swapaxes(0, 1)
    sizes = tfp.mcmc.effective_sample_size(halves, None, filter_beyond_positive_pairs=True, cross_chain_dims=1)
    return float(np.min(sizes))


def prepare(job: Job) -> Run:
    zero, five = np.float64(0), np.float64(5)

    def eight_schools() -> Any:
        mu = yield tfd.Normal(zero, five, name="mu")
        tau = yield tfd.HalfCauchy(zero, five, name="tau")
        eta = yield tfd.Sample(tfd.Normal(zero, 1), len(job.data["y"]), name="eta")
        yield tfd.Independent(tfd.Normal(mu[..., None] + tau[..., None] * eta, job.data["sigma"]), 1, name="y")

    model = tfd.JointDistributionCoroutine(eight_schools, batch_ndims=0, use_vectorized_map=True)

    @tf.function(jit_compile=True, autograph=False)
    def program(seed: Any) -> Any:
        options = {"n_chains": job.chains, "num_adaptation_steps": job.warmup, "trace_fn": None, "seed": seed}
        return tfp.experimental.mcmc.windowed_adaptive_nuts(job.draws, model, **options, y=job.data["y"])

    def run(seed: int) -> tuple[float, dict[str, Array]]:
        start = time.perf_counter()
        found = {name: x.numpy().swapaxes(0, 1) for name, x in program(tf.constant([seed, 1]))._asdict().items()}
        seconds = time.perf_counter() - start
        return seconds, found | {"theta": found["mu"][..., None] + found["tau"][..., None] * found["eta"]}

    run(0)
    return run


if __name__ == "__main__":
    measure(prepare, least_ess, has_dense=False)
