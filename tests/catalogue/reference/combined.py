"""Reference values for the distributions that are made from others, by mpmath and by enumeration."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import mpmath as mp
import numpy as np
from common import LEVELS, Case, confirmed, from_scipy, write
from discrete import from_masses, negative_binomial, poisson, sigmoid, softmax
from scipy import special, stats
from torch import distributions as peer

Function = Callable[[Any], Any]
Law = tuple[Function, Function, Function]  # the density or the atom's mass, P(X <= x) and P(X > x)


def normal(loc: float, scale: float) -> Law:
    return (lambda x: mp.npdf(x, loc, scale), lambda x: mp.ncdf(x, loc, scale), lambda x: mp.ncdf(-x, -loc, scale))


def log_normal(loc: float, scale: float) -> Law:
    density, below, above = normal(loc, scale)
    return (
        lambda x: density(mp.log(x)) / x if x > 0 else 0,
        lambda x: below(mp.log(x)) if x > 0 else 0,
        lambda x: above(mp.log(x)) if x > 0 else 1,
    )


def mixed(weights: list[Any], laws: list[Law]) -> Law:
    def part(index: int) -> Function:
        return lambda x: mp.fsum(weight * law[index](x) for weight, law in zip(weights, laws, strict=True))

    return part(0), part(1), part(2)


def truncated(law: Law, low: float, high: float) -> Law:
    density, below, above = law

    def between(a: Any, b: Any) -> Any:
        return above(a) - above(b) if below(a) > 0.5 else below(b) - below(a)

    total = between(low, high)
    return (
        lambda x: density(x) / total if low <= x <= high else 0,
        lambda x: between(low, min(max(x, low), high)) / total,
        lambda x: between(min(max(x, low), high), high) / total,
    )


def censored(law: Law, low: float, high: float) -> Law:
    density, below, above = law
    return (
        lambda x: {low: below(low), high: above(high)}.get(x, density(x) if low < x < high else 0),
        lambda x: 0 if x < low else 1 if x >= high else below(x),
        lambda x: 1 if x < low else 0 if x >= high else above(x),
    )


def zero_inflated(law: Law, share: Any) -> Law:
    density, below, above = mixed([share, 1 - share], [(lambda _: 0, lambda x: x >= 0, lambda x: x < 0), law])
    return (lambda x: share if x == 0 else density(x)), below, above


def from_law(name: str, parameters: list[Any], law: Law, points: list[float], **more: Any) -> Case:
    def quantile(level: float) -> Any:
        low, high = mp.mpf(-1000), mp.mpf(1000)
        for _ in range(80):
            middle = (low + high) / 2
            low, high = (low, middle) if law[1](middle) >= level else (middle, high)
        return high

    case = {"name": name, "parameters": parameters, "points": points}
    for key, function in zip(["log_prob", "log_cdf", "log_survival"], law, strict=True):
        case[key] = [mp.log(function(mp.mpf(x))) for x in points]
    return case | {"levels": LEVELS, "quantile": [quantile(level) for level in LEVELS]} | more


def moments(weights: Any, means: Any, variances: Any) -> dict[str, Any]:
    weights, means = np.asarray(weights, float), np.asarray(means, float)
    return {"mean": weights @ means, "variance": weights @ (variances + means**2) - (weights @ means) ** 2}


def mixtures() -> Iterator[Case]:
    densities: list[Any] = [([0.3, -0.5], [-1, 2], [0.6, 1.4]), ([-1, 1], [0.5, 4], [2, 0.7])]
    for logits, locs, scales in densities:
        weights = softmax(logits)
        points = [-70, -1, 0.4, 3, 90]
        normals = [normal(loc, scale) for loc, scale in zip(locs, scales, strict=True)]
        stated = moments(weights, locs, np.square(scales))
        case = from_law("MixtureSameFamily", [logits, locs, scales], mixed(weights, normals), points, **stated)
        yield confirmed(case, lambda w, m, s: peer.MixtureSameFamily(peer.Categorical(logits=w), peer.Normal(m, s)))
        law = mixed(weights, [normals[0], log_normal(0.2, 0.5)])
        yield from_law("MixtureOfDensities", [logits, locs[0], scales[0], 0.2], law, points)
    counts: list[Any] = [([0.3, -0.5], 2.5, 6, 0.4), ([-1, 1], 14, 0.8, -0.3)]
    for logits, rate, r, logit in counts:
        first, second = softmax(logits)
        other = negative_binomial(r, logit)
        masses = {k: first * p + second * other[k] for k, p in poisson(rate).items()}
        yield from_masses("Mixture", [logits, rate, r, logit], masses, [-1, 0, 1.5, 7, 800], "mode", "entropy")


def restrictions() -> Iterator[Case]:
    for loc, scale, low, high in [(0.3, 1.2, -1, 2.5), (-0.5, 0.8, 0.25, 3), (0, 1, 40, np.inf), (0, 1, -np.inf, -45)]:
        points = [-50, -45.01, -45, -1, 0.25, 0.5, 2.5, 3, 40, 40.02, 43]
        yield from_law("Truncated", [loc, scale, low, high], truncated(normal(loc, scale), low, high), points)
    for loc, scale, low, high in [(0.3, 1.2, -1, 1.5), (-0.5, 0.8, 0.25, 3), (0, 1, -50, 40)]:
        points = [low - 1, low, 0.5, high, high + 1]
        yield from_law("Censored", [loc, scale, low, high], censored(normal(loc, scale), low, high), points)
    for rate, logit in [(3.2, -0.7), (0.6, 0.5), (1e-7, -3)]:
        masses, points = poisson(rate), [-1, 0, 1, 1.5, 3, 6, 7, 200]
        kept = {k: p / (1 - masses[0]) for k, p in masses.items() if k > 0}
        yield from_masses("TruncatedPoisson", [rate], kept, points, "mean", "variance", "mode", "entropy")
        clamped: dict[float, Any] = {
            j: mp.fsum(p for k, p in masses.items() if min(max(k, 1), 6) == j) for j in range(1, 7)
        }
        yield from_masses("CensoredPoisson", [rate], clamped, points, "mean", "variance", "mode", "entropy")
        inflated = {k: sigmoid(-logit) * p + sigmoid(logit) * (k == 0) for k, p in masses.items()}
        yield from_masses("ZeroInflated", [rate, logit], inflated, points, "mode", "entropy")
    for loc, scale, logit in [(0.8, 1.1, -0.4), (-2, 0.5, -1.5)]:
        stated = moments([sigmoid(logit), sigmoid(-logit)], [0, loc], [0, scale**2])
        law = zero_inflated(normal(loc, scale), sigmoid(logit))
        yield from_law("ZeroInflatedNormal", [loc, scale, logit], law, [-30, -1, 0, 2, 50], **stated)


def transformations() -> Iterator[Case]:
    for loc, scale in [(0.2, 0.6), (-1, 1.1)]:
        law = stats.lognorm(scale, scale=np.exp(loc))
        points = [-1, 0, 1e-12, 0.5, 3, 1e9]
        case = from_scipy("Transformed", [loc, scale], law, points, mean=None, variance=None, entropy=None)
        yield confirmed(case, peer.LogNormal)
        mirrored = {"name": "TransformedDecreasing", "points": np.negative(points), "quantile": -law.isf(LEVELS)}
        yield case | mirrored | {"log_cdf": case["log_survival"], "log_survival": case["log_cdf"]}


def products() -> Iterator[Case]:
    points = np.array([[0, 1, -2], [30, 0.5, -0.1]])
    rows: list[tuple[str, Any, Any]] = [
        ("Independent", [0.5, -1, 2], [1, 0.4, 2]),
        ("Independent", [0, 3, 1], [2, 1, 0.7]),
        ("Sample", 0.7, 1.3),
        ("Sample", -1, 0.5),
    ]
    for name, loc, scale in rows:
        law = stats.multivariate_normal(np.ones(3) * loc, np.diag(np.ones(3) * np.square(scale)))
        case = {"name": name, "parameters": [loc, scale], "points": points, "log_prob": law.logpdf(points)}
        case |= {"mean": law.mean, "mode": law.mean, "variance": np.diag(law.cov), "covariance": law.cov}
        each = stats.norm(loc, scale)
        yield case | {"entropy": law.entropy(), "log_cdf": each.logcdf(points), "log_survival": each.logsf(points)}


def chain(initial: Any, transition: Any, locs: Any, scales: Any) -> Case:
    """A hidden Markov model of three steps, as a mixture over all of its paths."""
    points = np.array([[0, 1, -2], [30, 0.5, -40]])
    paths = np.array(list(itertools.product(range(2), repeat=3)))
    moves = special.log_softmax(transition, axis=1)[paths[:, :-1], paths[:, 1:]]
    log_weights = special.log_softmax(initial)[paths[:, 0]] + moves.sum(1)
    means, spreads = np.array(locs)[paths], np.array(scales)[paths]
    log_prob = [special.logsumexp(log_weights + stats.norm(means, spreads).logpdf(x).sum(1)) for x in points]
    case = {"name": "HiddenMarkovModel", "parameters": [initial, transition, locs, scales], "points": points}
    return case | {"log_prob": log_prob} | moments(np.exp(log_weights), means, spreads**2)


if __name__ == "__main__":
    chains = [
        chain([0.4, -0.3], [[1, -0.5], [0.2, 0.9]], [-1, 1.5], [0.8, 1.2]),
        chain([-1, 1], [[-1, 1], [2, 0]], [0.5, 3], [2, 0.6]),
    ]
    write(__file__, [*mixtures(), *restrictions(), *transformations(), *products(), *chains])
