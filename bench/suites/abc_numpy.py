"""The baseline for EP-ABC, for which no package installs: two sweeps in NumPy, on batches of simulations."""

import numpy as np
from numpy.typing import NDArray
from suite_peer import cases, least_seconds, report, shared


def ep_abc(table: NDArray[np.float64]) -> float:
    random = np.random.Generator(np.random.SFC64(0))
    count = len(table)
    precisions, shifts = np.zeros((count, 2, 2)), np.zeros((count, 2))
    for site in [*range(count)] * 2:
        precision = np.eye(2) / 4 + precisions.sum(0) - precisions[site]
        shift = shifts.sum(0) - shifts[site]
        covariance = np.linalg.inv(precision)
        mean, factor = covariance @ shift, np.linalg.cholesky(covariance)
        kept: list[NDArray[np.float64]] = []
        while sum(part.shape[1] for part in kept) < 300 * count:
            w = factor @ random.standard_normal((2, 8192)) + mean[:, None]
            kept.append(w[:, np.abs(table[site, :2] @ w + random.standard_normal(8192) - table[site, 2]) <= 0.3])
        w = np.hstack(kept)
        tilted = np.linalg.inv(np.cov(w, ddof=4))
        precisions[site], shifts[site] = tilted - precision, tilted @ w.mean(1) - shift
    return float(w[1].mean())


def main(case: str) -> None:
    table = shared(case)
    report(case, least_seconds(lambda: ep_abc(table)), ep_abc(table))


if __name__ == "__main__":
    for name in cases():
        if name.startswith("ep_abc"):
            main(name)
