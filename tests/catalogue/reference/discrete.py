"""Reference values for the discrete families and their relaxations. Sums are mpmath's, so tails keep their digits."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import mpmath as mp
import numpy as np
from common import LEVELS, Case, confirmed, write
from scipy import special, stats
from torch import distributions as peer

mp.mp.dps = 60


def sigmoid(x: Any) -> Any:
    return 1 / (1 + mp.exp(-x))


def softmax(logits: list[float]) -> list[Any]:
    return [mp.exp(x) / mp.fsum(mp.exp(y) for y in logits) for x in logits]


def from_masses(name: str, parameters: list[Any], masses: dict[float, Any], points: list[float], *lacks: str) -> Case:
    """A distribution of single numbers, from all of its mass that matters, in order."""
    mean = mp.fsum(x * p for x, p in masses.items())
    cumulative = list(zip(masses, itertools.accumulate(masses.values()), strict=True))
    case = {
        "name": name,
        "parameters": parameters,
        "points": points,
        "log_prob": [mp.log(masses.get(x, 0)) for x in points],
        "log_cdf": [mp.log(mp.fsum(p for y, p in masses.items() if y <= x)) for x in points],
        "log_survival": [mp.log(mp.fsum(p for y, p in masses.items() if y > x)) for x in points],
        "levels": LEVELS,
        "quantile": [next(x for x, total in cumulative if total >= level - 1e-40) for level in map(mp.mpf, LEVELS)],
        "mean": mean,
        "variance": mp.fsum((x - mean) ** 2 * p for x, p in masses.items()),
        "mode": max(masses, key=lambda x: masses[x]),
        "entropy": -mp.fsum(p * mp.log(p) for p in masses.values()),
    }
    return {key: value for key, value in case.items() if key not in lacks}


def table(mass: Callable[[int], Any], end: int = 2500) -> dict[float, Any]:
    return {k: mass(k) for k in range(end)}


def poisson(rate: float) -> dict[float, Any]:
    return table(lambda k: mp.mpf(rate) ** k * mp.exp(-rate) / mp.factorial(k))


def negative_binomial(r: float, logit: float) -> dict[float, Any]:
    return table(lambda k: mp.binomial(k + mp.mpf(r) - 1, k) * sigmoid(logit) ** k * sigmoid(-logit) ** r)


def binomial(n: int, logit: float) -> dict[float, Any]:
    return table(lambda k: mp.binomial(n, k) * sigmoid(logit) ** k * sigmoid(-logit) ** (n - k), n + 1)


def beta_binomial(n: int, a: Any, b: Any) -> dict[float, Any]:
    return table(lambda k: mp.binomial(n, k) * mp.beta(k + a, n - k + b) / mp.beta(a, b), n + 1)


def against_scipy(case: Case, law: Any) -> Case:
    np.testing.assert_allclose(law.logpmf(case["points"]), np.asarray(case["log_prob"], float), 1e-9, 1e-9)
    return case


def counts() -> Iterator[Case]:
    for logit in [0.4, -1.5, 50]:
        case = from_masses("Bernoulli", [logit], binomial(1, logit), [-1, 0, 0.5, 1, 2])
        yield confirmed(case, lambda x: peer.Bernoulli(logits=x))
    for n, logit in [(12, -0.6), (7, 1.1), (900, 2.0), (2000, -0.3)]:
        case = from_masses("Binomial", [n, logit], binomial(n, logit), [-1, 0, 2.5, 3, n // 2, n - 1, n, n + 1])
        yield confirmed(case, lambda n, x: peer.Binomial(n, logits=x))
    for n, a, b in [(9, 1.5, 2.5), (14, 0.4, 0.7), (1500, 30, 4)]:
        masses = beta_binomial(n, mp.mpf(a), mp.mpf(b))
        case = from_masses("BetaBinomial", [n, a, b], masses, [-1, 0, 2.5, 4, n - 1, n, n + 1], "mode")
        yield against_scipy(case, stats.betabinom(n, a, b))
    for logit in [-0.8, 1.2]:
        case = from_masses("Geometric", [logit], negative_binomial(1, -logit), [-1, 0, 1.5, 3, 900])
        yield confirmed(case, lambda x: peer.Geometric(logits=x))
    for r, logit in [(3.5, 0.3), (0.6, -0.9), (200, -0.5)]:
        case = from_masses("NegativeBinomial", [r, logit], negative_binomial(r, logit), [-1, 0, 1.5, 4, 120, 1500])
        yield confirmed(case, lambda r, x: peer.NegativeBinomial(r, logits=x))
    for rate in [3.7, 0.2, 10.5, 950.5]:
        yield confirmed(from_masses("Poisson", [rate], poisson(rate), [-1, 0, 1.5, 4, 400, 1000]), peer.Poisson)


def zipf(power: float) -> Case:
    s = mp.mpf(power)
    points = [0, 1, 2, 2.5, 40, 1e9]
    total = mp.zeta(s)

    def above(x: float) -> Any:
        return mp.zeta(s, int(x) + 1) / total

    def quantile(level: float) -> int:
        low, high = 0, 2**40
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if 1 - above(middle) >= level else (middle, high)
        return high

    mean = mp.zeta(s - 1) / total if s > 2 else mp.inf
    levels = LEVELS if s > 2 else [0.5, 0.999]
    case = {"name": "Zipf", "parameters": [power], "points": points, "levels": levels, "mean": mean, "mode": 1}
    case |= {"log_prob": [-s * mp.log(x) - mp.log(total) if x >= 1 and x == int(x) else -mp.inf for x in points]}
    case |= {"log_cdf": [mp.log(1 - above(x)) for x in points], "log_survival": [mp.log(above(x)) for x in points]}
    case |= {"quantile": [quantile(level) for level in levels]}
    case |= {"variance": mp.zeta(s - 2) / total - mean**2 if s > 3 else mp.inf}
    case |= {"entropy": mp.log(total) - s * mp.zeta(s, derivative=1) / total}
    return against_scipy(case, stats.zipf(power))


def from_vectors(name: str, parameters: list[Any], rows: Any, masses: Any, outside: list[Any], *lacks: str) -> Case:
    """A distribution on finitely many vectors."""
    rows, masses = np.asarray(rows, float), np.asarray(masses, float)
    covariance = np.cov(rows.T, aweights=masses, bias=True)
    case: Case = {"name": name, "parameters": parameters, "points": [*rows[:8], *outside]}
    case |= {"log_prob": [*np.log(masses[:8]), *[-np.inf] * len(outside)], "mean": masses @ rows}
    case |= {"variance": np.diag(covariance), "covariance": covariance, "mode": rows[masses.argmax()]}
    case |= {"entropy": stats.entropy(masses)}
    return {key: value for key, value in case.items() if key not in lacks}


def finite_sets() -> Iterator[Case]:
    choices: list[list[float]] = [[0.2, -1, 1.3], [2, 0.5, -0.4]]
    for logits in [*choices, [0.0, -60.0, 1.0, -90.0]]:
        case = from_masses("Categorical", [logits], dict(enumerate(softmax(logits))), [-1, 0, 1, 1.5, 2, 3])
        yield confirmed(case, lambda x: peer.Categorical(logits=x))
    for outcomes, logits in zip([[-1.5, 0.25, 4], [0.25, 1, 2]], choices, strict=True):
        masses = dict(zip(outcomes, softmax(logits), strict=True))
        yield from_masses("FiniteDiscrete", [outcomes, logits], masses, [-2, 0.25, 0.5, 2, 4, 5])
    for loc in [0.75, -2]:
        yield from_masses("Deterministic", [loc], {loc: mp.mpf(1)}, [-3, loc, 1])
    for samples in [[2, -0.5, 2, 7, 0.25, 3, 2], [1, 1, 0.25, 4, 5, 6, -3]]:
        masses = {x: mp.mpf(samples.count(x)) / len(samples) for x in sorted(samples)}
        yield from_masses("Empirical", [samples], masses, [-4, 0.25, 1, 2, 2.5, 7])
    vectors: list[Any] = [[[0, 1], [2, -1], [0.5, 3]], [[1, 1], [4, 0], [-2, 0]]]
    for rows in vectors:
        yield from_vectors("EmpiricalOfVectors", [[*rows, rows[1]]], rows, [0.25, 0.5, 0.25], [[0, -1]])
    for name, logits in itertools.product(["OneHotCategorical", "OneHotCategoricalStraightThrough"], choices):
        case = from_vectors(name, [logits], np.eye(3), softmax(logits), [[1, 1, 0], [0.5, 0.5, 0], [2, -1, 0]])
        yield confirmed(case, lambda x: peer.OneHotCategorical(logits=x))
    for n, logits in zip([5, 60], choices, strict=True):
        splits = [[a, b, n - a - b] for a in range(n + 1) for b in range(n + 1 - a)]
        outside = [[n, 1, 0], [n + 1, -1, 0], [n - 0.5, 0.5, 0]]
        probs = stats.multinomial(n, special.softmax(logits)).pmf(splits)
        case = from_vectors("Multinomial", [n, logits], splits, probs, outside, "mode")
        yield confirmed(case, lambda n, x: peer.Multinomial(int(n), logits=x))
        probs = stats.dirichlet_multinomial(np.exp(logits), n).pmf(splits)
        yield from_vectors("DirichletMultinomial", [n, np.exp(logits)], splits, probs, outside, "mode", "entropy")


def relaxations() -> Iterator[Case]:
    for t, logit in [(0.9, 0.4), (1.6, -1.0)]:
        x = np.array([1e-30, 0.01, 0.5, 0.9, 1 - 2.0**-40])
        law = stats.logistic(logit / t, 1 / t)
        u = np.log(x) - np.log1p(-x)
        case: Case = {"name": "RelaxedBernoulli", "parameters": [t, logit], "points": [*x, -1, 2]}
        case |= {"log_prob": [*(law.logpdf(u) - np.log(x) - np.log1p(-x)), -np.inf, -np.inf]}
        case |= {"log_cdf": [*law.logcdf(u), -np.inf, 0], "log_survival": [*law.logsf(u), 0, -np.inf]}
        case |= {"levels": LEVELS, "quantile": special.expit(law.ppf(LEVELS))}
        yield confirmed(case, lambda t, x: peer.RelaxedBernoulli(t, logits=x))
    for t, logits in [(0.8, [0.2, -1, 1.3]), (2.0, [2, 0.5, -0.4])]:
        x = np.array([[0.2, 0.3, 0.5], [1e-20, 0.25, 0.75], [0.98, 0.01, 0.01]])
        weights = np.exp(logits) * x**-t
        density = np.log(2 * t**2 * np.prod(weights / x / weights.sum(1, keepdims=True), axis=1))
        case = {"name": "RelaxedOneHotCategorical", "parameters": [t, logits]}
        case |= {"points": [*x, [0.5, 0.6, 0.1], [1.2, -0.3, 0.1]], "log_prob": [*density, -np.inf, -np.inf]}
        yield confirmed(case, lambda t, x: peer.RelaxedOneHotCategorical(t, logits=x))
        case = {"name": "ExpRelaxedOneHotCategorical", "parameters": [t, logits], "points": [*np.log(x), [0, 0, -1]]}
        case |= {"log_prob": [*(density + np.log(x).sum(1)), -np.inf]}
        yield confirmed(case, lambda t, x: peer.relaxed_categorical.ExpRelaxedCategorical(t, logits=x))


if __name__ == "__main__":
    write(__file__, [*counts(), *map(zipf, [3.6, 2.5, 1.4]), *finite_sets(), *relaxations()])
