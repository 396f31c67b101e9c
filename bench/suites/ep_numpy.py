"""The baseline for expectation propagation: all sites at once in NumPy, the logistic by 16 Gauss-Hermite nodes."""

import numpy as np
from numpy.typing import NDArray
from scipy import special
from suite_peer import cases, least_seconds, report, shared

Array = NDArray[np.float64]
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(16)
POWERS = np.stack([WEIGHTS, WEIGHTS * NODES, WEIGHTS * NODES**2])


def probit(mean: Array, variance: Array) -> tuple[Array, Array]:
    """The slope of log Z in the mean, and minus its second derivative."""
    unit = 1 / np.sqrt(1 + variance)
    z = mean * unit
    ratio = np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2))
    return ratio * unit, ratio * (z + ratio) * unit**2


def logistic(mean: Array, variance: Array) -> tuple[Array, Array]:
    spread = np.sqrt(variance)
    mass, first, second = POWERS @ (1 / (1 + np.exp(-mean - NODES[:, None] * spread)))
    return first / mass / spread, (1 - second / mass + (first / mass) ** 2) / variance


def ep(x: Array, is_probit: bool) -> float:
    """Each row of x has been multiplied by the sign of its class."""
    # Sites that start at the expansion about zero need fewer sweeps than flat ones.
    precision, shift = np.full(len(x), 0.64 if is_probit else 0.25), np.full(len(x), 0.8 if is_probit else 0.5)
    last = np.zeros((2, x.shape[1]))
    while True:
        covariance = np.linalg.inv(np.eye(x.shape[1]) + (x.T * precision) @ x)
        now = np.stack([covariance @ (shift @ x), np.sqrt(covariance.diagonal())])
        if np.abs((now - last) / now[1]).max() < 1e-6:
            return float(now[0].sum())
        last = now
        marginal = np.einsum("ij,ij->i", x @ covariance, x)
        variance = 1 / (1 / marginal - precision)
        mean = variance * (x @ now[0] / marginal - shift)
        slope, curvature = (probit if is_probit else logistic)(mean, variance)
        precision = curvature / (1 - variance * curvature)
        shift = (slope + mean * curvature) / (1 - variance * curvature)


def main(case: str) -> None:
    x, is_probit = shared(case), case.startswith("probit")
    report(case, least_seconds(lambda: ep(x, is_probit), 0.2), ep(x, is_probit))


if __name__ == "__main__":
    for name in cases():
        main(name)
