"""The work of an example of Bayesian inference, without its plots, in NumPyro. It prints one of its metrics."""

import sys
from pathlib import Path

import jax
import numpy as np
import numpyro
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, autoguide

DATA = Path(__file__).parents[2] / "data"


def tadpoles() -> float:
    from nuts_numpyro import tadpoles as model

    density, survivors = np.loadtxt(DATA / "reedfrogs.csv", delimiter=",", skiprows=1, usecols=(0, 3), unpack=True)
    mcmc = MCMC(NUTS(model), num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
    mcmc.run(jax.random.key(0), density, survivors)
    numpyro.diagnostics.summary(mcmc.get_samples(group_by_chain=True))
    return float(np.mean(np.asarray(mcmc.get_samples()["s"])))


def faithful() -> float:
    from vi_numpyro import faithful as model

    raw = np.loadtxt(DATA / "faithful.csv", delimiter=",", skiprows=1)
    y = (raw - raw.mean(0)) / raw.std(0)
    for guide, rate in (
        (autoguide.AutoDelta, 0.05),
        (autoguide.AutoMultivariateNormal, 0.01),
        (autoguide.AutoDiagonalNormal, 0.1),
    ):
        svi = SVI(model, guide(model), numpyro.optim.Adam(lambda t, rate=rate: rate * (1 - t / 1000)), Trace_ELBO())
        losses = np.asarray(svi.run(jax.random.key(0), 1000, y, progress_bar=False).losses)
    return float(losses[-100:].mean())


if __name__ == "__main__":
    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    print({"tadpoles": tadpoles, "faithful": faithful}[sys.argv[1]]())
