"""Log densities at large counts and concentrations, from mpmath, with their slopes in the log of each parameter.

Every number is one that float32 holds. The cases named "huge" are for float64 alone.
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp
import numpy as np
from common import Case, write

mp.mp.dps = 60
lg, log = mp.loggamma, mp.log


def log_beta(*a: Any) -> Any:
    return sum(map(lg, a)) - lg(sum(a))


def arrangements(*k: Any) -> Any:
    return lg(sum(k) + 1) - sum(lg(each + 1) for each in k)


def gamma(x: Any, a: Any, rate: Any) -> Any:
    return a * log(rate) + (a - 1) * log(x) - rate * x - lg(a)


def dirichlet(x: Any, a: Any) -> Any:
    return sum((c - 1) * log(share) for share, c in zip(x, a, strict=True)) - log_beta(*a)


def beta(x: Any, a: Any, b: Any) -> Any:
    return dirichlet([x, 1 - x], [a, b])


def multinomial(k: Any, _: Any, logits: Any) -> Any:
    return arrangements(*k) + mp.fdot(k, logits) - sum(k) * log(sum(map(mp.exp, logits)))


def compound(k: Any, _: Any, a: Any) -> Any:
    return arrangements(*k) + log_beta(*(c + n for c, n in zip(a, k, strict=True))) - log_beta(*a)


DENSITIES: dict[str, Callable[..., Any]] = {
    "Poisson": lambda k, rate: k * log(rate) - rate - lg(k + 1),
    "Binomial": lambda k, n, t: multinomial([k, n - k], n, [t, 0]),
    "NegativeBinomial": lambda k, n, t: multinomial([k, n], n, [t, 0]) + log(n / (n + k)),
    "BetaBinomial": lambda k, n, a, b: compound([k, n - k], n, [a, b]),
    "Multinomial": multinomial,
    "DirichletMultinomial": compound,
    "Gamma": gamma,
    "Chi": lambda x, df: gamma(x * x, df / 2, 0.5) + log(2 * x),
    "InverseGamma": lambda x, a, scale: gamma(1 / x, a, scale) - 2 * log(x),
    "ExpGamma": lambda x, a, rate: gamma(mp.exp(x), a, rate) + x,
    "Beta": beta,
    "SigmoidBeta": lambda t, a, b: a * t - (a + b) * mp.log1p(mp.exp(t)) - log_beta(a, b),
    "FisherSnedecor": lambda x, m, n: beta(m * x / (m * x + n), m / 2, n / 2) + log(m * n / (m * x + n) ** 2),
    "Dirichlet": dirichlet,
}

LARGE: list[tuple[str, list[Any], Any]] = [
    *[("Poisson", [1e6], k) for k in (1_001_500, 499_000, 1_499_000, 0)],
    ("Poisson", [280], 300),
    ("Poisson", [1e-30], 1000),
    *[("Binomial", [1e7, -1], k) for k in (2_691_000, 0, 1e7)],
    ("Binomial", [1e7, -15], 5),
    ("Binomial", [1e7, 15], 9_999_999),
    ("Binomial", [1000, -200], 3),
    ("NegativeBinomial", [3e5, 1], 818_000),
    ("NegativeBinomial", [0.5, 12], 200_000),
    *[("NegativeBinomial", [1e8, -17], k) for k in (0, 7)],
    *[("BetaBinomial", [1e6, 2, 3], k) for k in (0, 300_000, 1e6)],
    ("BetaBinomial", [20, 1e8, 3e8], 7),
    ("BetaBinomial", [1e6, 1e6, 3e6], 251_000),
    ("Multinomial", [1e6, [0, 1, -12]], [268_000, 731_997, 3]),
    ("Multinomial", [1e6, [0.5, -16, -14]], [999_998, 0, 2]),
    ("DirichletMultinomial", [1e6, [0.5, 3, 40]], [0, 90_000, 910_000]),
    ("DirichletMultinomial", [10, [1e8, 2e8, 5e7]], [2, 8, 0]),
    *[("Gamma", [1e6, 4], x) for x in (250_400, 1e-3)],
    ("Chi", [1e6], 1001),
    ("InverseGamma", [1e6, 2e6], 2.003),
    ("ExpGamma", [1e5, 1e5], 0.005),
    ("Beta", [1e6, 3e6], 0.2504),
    ("Beta", [0.5, 1e7], 2e-7),
    ("SigmoidBeta", [1e6, 3e6], -1.1),
    ("FisherSnedecor", [3, 1e8], 2),
    ("FisherSnedecor", [1e6, 2e6], 1.003),
    ("Dirichlet", [[1.002e6, 1e6, 1.997e6]], [0.25, 0.25, 0.5]),
    ("Dirichlet", [[0.01, 2, 1e6]], [2.0**-20, 2.0**-20, 1 - 2.0**-19]),
]
HUGE: list[tuple[str, list[Any], Any]] = [
    ("Poisson", [2.0**46], 2.0**46 + 2.0**23),
    ("Binomial", [1e15, -33], 6),
    ("NegativeBinomial", [1e16, -35], 4),
    ("BetaBinomial", [20, 1e16, 3e16], 7),
    ("Gamma", [2.0**46, 1], 2.0**46 + 2.0**23),
    ("Beta", [2, 1e15], 3e-15),
]


def exact(value: Any) -> Any:
    return [exact(each) for each in value] if isinstance(value, list) else mp.mpf(float(np.float32(value)))


def case(size: str, name: str, rough: list[Any], rough_point: Any) -> Case:
    parameters, point, density = exact(rough), exact(rough_point), DENSITIES[name]

    def slope(index: int) -> Any:
        """As the parameter, or the last element of a vector, is multiplied by exp(t)."""

        def moved(t: Any) -> Any:
            old = parameters[index]
            new = [*old[:-1], old[-1] * mp.exp(t)] if isinstance(old, list) else old * mp.exp(t)
            return density(point, *parameters[:index], new, *parameters[index + 1 :])

        return mp.diff(moved, 0)

    is_total = name in ("Binomial", "BetaBinomial")
    slopes = [0 if is_total and i == 0 else slope(i) for i in range(len(parameters))]
    values = {"parameters": parameters, "point": point, "log_prob": density(point, *parameters), "slopes": slopes}
    return {"name": f"{size} {name}", **values}


if __name__ == "__main__":
    write(__file__, [case(size, *row) for size, rows in (("large", LARGE), ("huge", HUGE)) for row in rows])
