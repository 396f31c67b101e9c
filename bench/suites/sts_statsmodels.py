"""UnobservedComponents.fit, without its smoother or standard errors. Of a batch it fits 8 series, scaled to all.

It starts where Credence does, since from its own start it stalls on the long series.
"""

import time
import warnings
from functools import partial

import numpy as np
from numpy.typing import NDArray
from statsmodels.tsa.statespace.structural import UnobservedComponents
from suite_peer import cases, least_seconds, report, shared

COMPARED_SERIES = 8
CASES = {
    "trend and season, 144 steps": ("air", "lltrend", 12),
    "trend, 10007 steps": ("medium", "lltrend", None),
    "trend, 100000 steps": ("long", "lltrend", None),
    "trend and season, 1000 series of 144 steps": ("many", "lltrend", 12),
    "level, 1000 series of 97 steps": ("levels", "llevel", None),
}


def total_scale(columns: NDArray[np.float64], level: str, seasons: int | None) -> float:
    """The root of the sum of the fitted variances, averaged over the series."""
    fits = []
    for y in columns.T:
        model = UnobservedComponents(y, level, seasonal=seasons)
        start = np.diff(y).var() * np.array([0.5, 0.5, 0.02, 0.1][: len(model.param_names)]) ** 2
        fits.append(model.fit(start, disp=False, return_params=True, maxiter=200))
    return float(np.sqrt(np.sum(fits, axis=1)).mean())


def main() -> None:
    warnings.simplefilter("ignore")
    for case in cases():
        data, level, seasons = CASES[case]
        y = shared(data)
        y = y.reshape(len(y), -1)
        part = y[:, :COMPARED_SERIES]
        work = partial(total_scale, part, level, seasons)
        start = time.perf_counter()
        check = work()
        seconds = time.perf_counter() - start
        if seconds < 1:
            seconds = least_seconds(work)
        report(case, seconds * y.shape[1] / part.shape[1], check)


if __name__ == "__main__":
    main()
