"""The work of an example of Bayesian inference, without its plots, in NumPyro. It prints one of its metrics."""

import sys
from pathlib import Path

import jax
import numpy as np
import numpyro
from numpyro.infer import SVI, Trace_ELBO, autoguide

DATA = Path(__file__).parents[2] / "data"


def tadpoles() -> float:
    from mcmc_peer import Job
    from nuts_numpyro import prepare

    density, survivors = np.loadtxt(DATA / "reedfrogs.csv", delimiter=",", skiprows=1, usecols=(0, 3), unpack=True)
    _, draws = prepare(Job("tadpoles", {"density": density, "surv": survivors}, False, 4, 1000, 1000))(0)
    numpyro.diagnostics.summary(draws)
    return float(draws["s"].mean())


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
        # Outside one program, each operation of the set-up would be compiled apart.
        run = jax.jit(lambda key, svi=svi: svi.run(key, 1000, y, progress_bar=False).losses)
        losses = np.asarray(run(jax.random.key(0)))
    return float(losses[-100:].mean())


if __name__ == "__main__":
    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    print({"tadpoles": tadpoles, "faithful": faithful}[sys.argv[1]]())
