"""Reference values for the dynamic mixture, by mpmath's quadrature over log x, on many short panels."""

import itertools
from collections.abc import Callable
from typing import Any

import mpmath as mp
from common import LEVELS, Case, write

mp.mp.dps = 24

# The body's concentration and scale, the weight's loc and scale, and the tail's scale and concentration.
PARAMETERS = [
    [1.5, 1.2, 1.5, 0.6, 0.9, 0.2],
    [2, float(1 / mp.gamma(1.5)), 1, 1, 1, 0.5],
    [1.3, 0.8, 1.1, 1e-7, 0.7, 0.7],  # a sharp weight
    [0.4, 2, 30, 0.01, 1.5, 3],  # both tails heavy, and the change far out
    [3, 1, -2, 0.5, 2, -0.6],  # the tail ends, at 10 / 3
    [1, 1, 0, 500, 0.5, 0],
    [12, 10, 2, 1e-5, 0.1, 0.01],  # each component lies where its weight is small, and Z is 2e-6
]
POINTS = [1e-9, 0.5, 1, 1.1, 3, 5, 29.99, 1e4]


def reference(parameters: list[float]) -> Case:
    k, body_scale, loc, width, tail_scale, xi = map(mp.mpf, parameters)

    def kernel(x: Any) -> Any:
        z = x / tail_scale
        tail = mp.exp(-z) if xi == 0 else (1 + xi * z) ** (-1 / xi - 1) if xi * z > -1 else 0
        hazard = (x / body_scale) ** k
        body = k / x * hazard * mp.exp(-hazard) if hazard < 1e15 else 0
        return (mp.atan2(width, x - loc) * body + mp.atan2(width, loc - x) * tail / tail_scale) / mp.pi

    cuts = [mp.mpf(2) ** (j / 2) for j in range(-8, 30)] + [mp.mpf(10) ** (3 * j) for j in range(-50, 50)]
    cuts += [loc + sign * width * 8**j for sign in (-1, 1) for j in range(9)] + [body_scale, *POINTS]
    cuts += [-tail_scale / xi] if xi < 0 else []
    edges = sorted({mp.mpf(cut) for cut in cuts if cut > 0})

    def between(a: Any, b: Any, factor: Callable[[Any], Any] = lambda _: 1) -> Any:
        # mpmath's tolerance is absolute, so the integrand is brought near 1.
        unit = a * kernel(a) * factor(a) + b * kernel(b) * factor(b)
        if unit < 1e-300:
            return mp.mpf(0)
        return unit * mp.quad(lambda y: (x := mp.exp(y)) * kernel(x) * factor(x) / unit, [mp.log(a), mp.log(b)])

    panels = list(itertools.pairwise(edges))
    masses = [between(a, b) for a, b in panels]
    total = mp.fsum(masses)

    def tails(x: Any) -> tuple[Any, Any]:
        index = edges.index(x)
        return mp.fsum(masses[:index]) / total, mp.fsum(masses[index:]) / total

    def quantile(level: float) -> Any:
        a, b = next(panel for panel in panels if tails(panel[1])[0] >= level)
        rest = (level - tails(a)[0]) * total
        low, high = a, b
        for _ in range(14):
            x = mp.sqrt(low * high)
            low, high = (x, high) if between(a, x) < rest else (low, x)
        for _ in range(5):
            x += (rest - between(a, x)) / kernel(x)
        assert abs(between(a, x) / rest - 1) < 1e-12
        return x

    def moment(power: int) -> Any:
        return mp.fsum(between(a, b, lambda x: x**power) for a, b in panels) / total if power * xi < 1 else mp.inf

    points = [x for x in POINTS if tails(x)[1] > 1e-100]
    mean = moment(1)
    return {
        "name": "DynamicMixture",
        "parameters": parameters,
        "log_normalizer": mp.log(total),
        "points": points,
        "log_prob": [mp.log(kernel(mp.mpf(x)) / total) for x in points],
        "log_cdf": [mp.log(tails(x)[0]) for x in points],
        "log_survival": [mp.log(tails(x)[1]) for x in points],
        "levels": LEVELS,
        "quantile": [quantile(level) for level in LEVELS],
        "mean": mean,
        "variance": moment(2) - mean**2 if xi < 0.5 else mp.inf,
    }


if __name__ == "__main__":
    write(__file__, map(reference, PARAMETERS))
