"""What the peers of the nuts suite share: each case's data and lengths, and how a run is scored."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from suite_peer import cases, report, shared

Array = NDArray[np.float64]
# The data of each case, and the variable whose first element's mean is its check.
MODELS = {
    "tadpoles": (("density", "surv"), "s"),
    "eight_schools": (("y", "sigma"), "tau"),
    "kidiq": (("mom_iq", "kid_score"), "beta"),
    "autoregression": (("lags", "y"), "beta"),
    "mixture": (("y",), "theta"),
    "gp": (("x", "y"), "rho"),
    "logistic": (("x", "y"), "beta"),
}


@dataclass
class Job:
    case: str
    data: dict[str, Array]
    dense: bool
    chains: int
    warmup: int
    draws: int


# Given a seed, it gives its seconds and each variable's draws as [chain, draw, ...].
Run = Callable[[int], tuple[float, dict[str, Array]]]


def least_ess(draws: dict[str, Array]) -> float:
    from arviz_stats.base import array_stats  # not in TensorFlow's environment

    return min(float(np.min(array_stats.ess(x, chain_axis=0, draw_axis=1, method="bulk"))) for x in draws.values())


def measure(
    prepare: Callable[[Job], Run], least_ess: Callable[[dict[str, Array]], float] = least_ess, has_dense: bool = True
) -> None:
    """Reports the seconds for 1000 effective draws of each case under each metric. `prepare` is not timed."""
    for case in cases():
        model = case.partition(":")[0]  # a size may follow
        names, checked = MODELS[model]
        data = {name: shared(f"{case}.{name}") for name in names}
        seeds, chains, warmup, draws = map(int, shared(f"{case}.lengths"))
        # The logistic regression's coefficients are uncorrelated, so a dense metric would only add noise.
        for dense in (False, True) if has_dense and model != "logistic" else (False,):
            run = prepare(Job(model, data, dense, chains, warmup, draws))
            results = [run(seed) for seed in range(seeds)]
            report(
                case,
                statistics.median(1000 * seconds / least_ess(values) for seconds, values in results),
                statistics.median(values[checked].reshape(chains * draws, -1)[:, 0].mean() for _, values in results),
            )
