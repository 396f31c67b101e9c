"""Writes reference.json, the values that the distribution tests expect, from SciPy.

Usage: python tests/distributions/reference.py
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import integrate, optimize, special, stats

LEVELS = [1e-12, 0.03, 0.5, 0.8, 1 - 1e-9]

Case = dict[str, Any]


def scalar(name: str, parameters: list[Any], law: Any, points: list[float], **extra: Any) -> Case:
    """A SciPy distribution of single numbers."""
    log_prob = law.logpmf if hasattr(law.dist, "pmf") else law.logpdf
    values = {"mean": law.mean(), "variance": law.var(), "entropy": law.entropy()}
    curves = {"log_prob": log_prob(points), "cdf": law.cdf(points), "levels": LEVELS, "quantile": law.ppf(LEVELS)}
    return {"name": name, "parameters": parameters, "points": points} | values | curves | extra


def vector(name: str, parameters: list[Any], mean: Any, covariance: Any, points: list[list[float]]) -> Case:
    law, each = stats.multivariate_normal(mean, covariance), stats.norm(mean, np.sqrt(np.diag(covariance)))
    moments = {"mean": mean, "mode": mean, "variance": each.var(), "covariance": covariance, "entropy": law.entropy()}
    curves = {"log_prob": law.logpdf(points), "cdf": each.cdf(points)}
    return {"name": name, "parameters": parameters, "points": points} | moments | curves


def normal_mixture(logits: list[float], loc: list[float], scale: list[float], points: list[float]) -> Case:
    weights, parts = special.softmax(logits), stats.norm(loc, scale)

    def moment(power: int) -> float:
        return float(integrate.quad(lambda x: x**power * (weights @ parts.pdf(x)), -40, 40, epsabs=1e-13, limit=500)[0])

    def quantile(level: float) -> float:
        return float(optimize.brentq(lambda x: weights @ parts.cdf(x) - level, -40, 40, xtol=1e-14))

    return {
        "name": "MixtureSameFamily",
        "parameters": [logits, loc, scale],
        "points": points,
        "log_prob": [special.logsumexp(parts.logpdf(x), b=weights) for x in points],
        "cdf": [weights @ parts.cdf(x) for x in points],
        "levels": LEVELS[:-1],
        "quantile": [quantile(level) for level in LEVELS[:-1]],
        "mean": moment(1),
        "variance": moment(2) - moment(1) ** 2,
    }


def cases() -> Iterator[Case]:
    yield scalar("Normal", [0.7, 1.8], stats.norm(0.7, 1.8), [-60, -10.1, 0, 0.7, 3, 45], mode=0.7)
    yield scalar("Bernoulli", [-1.3], stats.bernoulli(special.expit(-1.3)), [-1, 0, 0.5, 1, 2], mode=0)

    logits = [0.2, -1.0, 1.5, 0.0]
    categorical = stats.rv_discrete(values=(range(4), special.softmax(logits)))()
    yield scalar("Categorical", [logits], categorical, [-1, 0, 1, 1.5, 2, 3, 4], mode=2)
    yield scalar("Deterministic", [2.0], stats.randint(2, 3), [1, 2, 2.5], mode=2)

    loc, scale = [0.5, -1.0, 2.0], [0.3, 1.0, 2.5]
    points = [[0.0, 0.0, 0.0], [0.4, -2.0, 5.0], [9.0, 30.0, -40.0]]
    yield vector("Independent", [loc, scale], loc, np.diag(np.square(scale)), points)
    lower = np.array([[1.2, 0, 0], [-0.4, 0.5, 0], [0.9, 0.3, 2.0]])
    yield vector("MultivariateNormalTriL", [loc, lower], loc, lower @ lower.T, points)

    yield normal_mixture([0.3, -0.5, 1.0], [-3.0, 0.0, 2.0], [0.5, 2.0, 1.0], [-50, -3, 0.1, 2, 70])

    positive = [-1, 0, 1e-4, 0.5, 3, 900]
    log_prob = stats.lognorm(0.6, scale=np.exp(0.2)).logpdf(positive)
    yield {"name": "Transformed", "parameters": [0.2, 0.6], "points": positive, "log_prob": log_prob}


def encode(value: Any) -> Any:
    """JSON has no infinities, so those are strings."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) or np.ndim(value) > 0:
        return [encode(element) for element in value]
    return float(value) if np.isfinite(value) else str(float(value))


if __name__ == "__main__":
    lines = [json.dumps({key: encode(value) for key, value in case.items()}) for case in cases()]
    Path(__file__).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
