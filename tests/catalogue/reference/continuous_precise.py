"""Reference values from mpmath, for the continuous families that SciPy lacks or rounds, and for far tails.

Each law is given by its cdf or density. Quantiles come from root finding and moments from integration, so they share no
formula with the library.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, pi
from typing import Any

import mpmath as mp
import numpy as np
from common import LEVELS, Case, confirmed, write
from scipy import optimize, stats
from torch import distributions as peer

Function = Callable[[Any], Any]


@dataclass
class Law:
    pdf: Function
    cdf: Function
    sf: Function
    low: float = -inf
    high: float = inf

    def quantile(self, p: float) -> float:
        def gap(x: float) -> float:
            if not self.low < x < self.high:
                return -1 if x <= self.low else 1
            tail = self.cdf(mp.mpf(x)) / p if p <= 0.5 else (1 - p) / self.sf(mp.mpf(x))
            return float(1 - 2 / (1 + tail))

        low, high = max(self.low, -1.0), min(self.high, max(self.low, 0) + 1)
        while gap(low) > 0:
            low = max(self.low, 3 * low)
        while gap(high) < 0:
            high = min(self.high, 3 * high)
        return float(optimize.brentq(gap, low, high, xtol=1e-30, rtol=1e-15, maxiter=500))


def tails(name: str, parameters: list[float], law: Law, points: list[float]) -> Case:
    """The points are inside the support, or beyond it."""

    def values(x: float) -> list[Any]:
        if not law.low <= x <= law.high:
            return [-inf, -inf, 0] if x < law.low else [-inf, 0, -inf]
        with mp.workdps(60 if name != "VonMises" else 20):
            return [mp.log(f(mp.mpf(x))) for f in (law.pdf, law.cdf, law.sf)]

    columns = [[float(value) for value in column] for column in zip(*map(values, points), strict=True)]
    named = dict(zip(["log_prob", "log_cdf", "log_survival"], columns, strict=True))
    return {"name": name, "parameters": parameters, "points": points} | named


def whole(name: str, parameters: list[float], law: Law, points: list[float], **replaced: Any) -> Case:
    """A keyword adds or replaces a value, and None removes one."""
    with mp.workdps(30 if name != "VonMises" else 16):
        quantiles = [law.quantile(p) for p in LEVELS]
    # Where a tail falls doubly exponentially, mpmath is slow far out; nothing is left there.
    light = name in ("ExpInverseGamma", "Moyal")
    cuts = sorted({quantiles[0] - 5 if light else law.low, *quantiles, law.high})

    def average(f: Function) -> float:
        return float(mp.quad(lambda x: f(x) * law.pdf(x) if law.low < x < law.high else 0, cuts))

    case = tails(name, parameters, law, points) | {"levels": LEVELS, "quantile": quantiles}
    with mp.workdps(20):
        mean = case["mean"] = replaced["mean"] if "mean" in replaced else average(lambda x: x)
        if "variance" not in replaced:
            case["variance"] = average(lambda x: (x - mean) ** 2)
        if "entropy" not in replaced:
            case["entropy"] = average(lambda x: -mp.log(law.pdf(x)))
    return {key: value for key, value in (case | replaced).items() if value is not None}


def mapped(base: Law, to_base: Function, slope: Function, low: float = -inf, high: float = inf, sign: int = 1) -> Law:
    """The law of X, where to_base(X) has the base law. `sign` is that of the slope, which is given as positive."""
    below, above = (base.cdf, base.sf)[::sign]
    return Law(
        lambda x: base.pdf(to_base(x)) * slope(x), lambda x: below(to_base(x)), lambda x: above(to_base(x)), low, high
    )


NORMAL = Law(mp.npdf, mp.ncdf, lambda x: mp.ncdf(-x))
EXPONENTIAL = Law(lambda x: mp.exp(-x), lambda x: -mp.expm1(-x), lambda x: mp.exp(-x), 0)


def gamma(a: Any) -> Law:
    return Law(
        lambda x: x ** (a - 1) * mp.exp(-x) / mp.gamma(a),
        lambda x: mp.gammainc(a, 0, x, regularized=True),
        lambda x: mp.gammainc(a, x, regularized=True),
        0,
    )


def beta_odds(a: Any, b: Any) -> Law:
    return Law(
        lambda r: r ** (a - 1) / (1 + r) ** (a + b) / mp.beta(a, b),
        lambda r: mp.betainc(a, b, 0, r / (1 + r), regularized=True),
        lambda r: mp.betainc(b, a, 0, 1 / (1 + r), regularized=True),
        0,
    )


def exp_inverse_gamma(a: Any, scale: Any) -> Law:
    return mapped(gamma(a), lambda x: scale * mp.exp(-x), lambda x: scale * mp.exp(-x), sign=-1)


def sigmoid_beta(a: Any, b: Any) -> Law:
    return mapped(beta_odds(a, b), mp.exp, mp.exp)


def moyal(loc: Any, scale: Any) -> Law:
    def half_square(x: Any) -> Any:
        return mp.exp((loc - x) / scale) / 2

    return mapped(gamma(mp.mpf(0.5)), half_square, lambda x: half_square(x) / scale, sign=-1)


def kumaraswamy(a: Any, b: Any) -> Law:
    return mapped(EXPONENTIAL, lambda x: -b * mp.log1p(-(x**a)), lambda x: a * b * x ** (a - 1) / (1 - x**a), 0, 1)


def continuous_bernoulli(logits: Any) -> Law:
    total = mp.expm1(logits)
    return Law(
        lambda x: logits * mp.exp(logits * x) / total,
        lambda x: mp.expm1(logits * x) / total,
        lambda x: mp.exp(logits * x) * mp.expm1(logits * (1 - x)) / total,
        0,
        1,
    )


def half_student_t(df: Any, loc: Any, scale: Any) -> Law:
    base = beta_odds(mp.mpf(0.5), df / 2)
    return mapped(base, lambda x: ((x - loc) / scale) ** 2 / df, lambda x: 2 * (x - loc) / scale**2 / df, float(loc))


def logit_normal(loc: Any, scale: Any) -> Law:
    return mapped(NORMAL, lambda x: (mp.log(x / (1 - x)) - loc) / scale, lambda x: 1 / (scale * x * (1 - x)), 0, 1)


def log_logistic(loc: Any, scale: Any) -> Law:
    def odds(x: Any) -> Any:
        return mp.exp((mp.log(x) - loc) / scale)

    return mapped(beta_odds(1, 1), odds, lambda x: odds(x) / (scale * x), 0)


def inverse_gaussian(loc: Any, shape: Any) -> Law:
    def tail(x: Any, sign: int) -> Any:
        root = mp.sqrt(shape / x)
        return mp.ncdf(sign * root * (x / loc - 1)) + sign * mp.exp(2 * shape / loc) * mp.ncdf(-root * (x / loc + 1))

    def pdf(x: Any) -> Any:
        return mp.sqrt(shape / (2 * mp.pi * x**3)) * mp.exp(-shape * (x - loc) ** 2 / (2 * loc**2 * x))

    return Law(pdf, lambda x: tail(x, 1), lambda x: tail(x, -1), 0)


def truncated_normal(loc: Any, scale: Any, low: Any, high: Any) -> Law:
    def mass(a: Any, b: Any) -> Any:
        sign = -1 if a > loc else 1
        with mp.workdps(60):
            return sign * (mp.ncdf(sign * (b - loc) / scale) - mp.ncdf(sign * (a - loc) / scale))

    total = mass(low, high)
    return Law(
        lambda x: mp.npdf(x, loc, scale) / total,
        lambda x: mass(low, x) / total,
        lambda x: mass(x, high) / total,
        float(low),
        float(high),
    )


def modified_gaussian(loc: Any, scale: Any, rate: Any) -> Law:
    def excess(x: Any) -> Any:
        return mp.exp(rate * (loc - x) + (rate * scale) ** 2 / 2) * mp.ncdf((x - loc) / scale - rate * scale)

    return Law(
        lambda x: rate * excess(x),
        lambda x: mp.ncdf((x - loc) / scale) - excess(x),
        lambda x: mp.ncdf((loc - x) / scale) + excess(x),
    )


def johnson_su(skewness: Any, tailweight: Any, loc: Any, scale: Any) -> Law:
    return mapped(
        NORMAL,
        lambda x: skewness + tailweight * mp.asinh((x - loc) / scale),
        lambda x: tailweight / mp.hypot(scale, x - loc),
    )


def sinh_arcsinh(loc: Any, scale: Any, skewness: Any, tailweight: Any) -> Law:
    width = 2 * scale / mp.sinh(mp.asinh(2) * tailweight)

    def angle(x: Any) -> Any:
        return mp.asinh((x - loc) / width) / tailweight - skewness

    return mapped(
        NORMAL, lambda x: mp.sinh(angle(x)), lambda x: mp.cosh(angle(x)) / tailweight / mp.hypot(width, x - loc)
    )


def von_mises(loc: Any, concentration: Any) -> Law:
    total = 2 * mp.pi * mp.besseli(0, concentration)

    def pdf(x: Any) -> Any:
        return mp.exp(concentration * mp.cos(x - loc)) / total

    def arc(a: Any, b: Any) -> Any:
        unit = max(pdf(a), pdf(b), pdf(loc) if a < loc < b else 0)  # quad's tolerance is absolute
        return unit * mp.quad(lambda x: pdf(x) / unit, mp.linspace(a, b, 5), method="gauss-legendre")

    return Law(pdf, lambda x: arc(-mp.mpf(pi), x), lambda x: arc(x, mp.mpf(pi)), -pi, pi)


def peak_of(law: Law, low: float, high: float) -> float:
    return float(mp.findroot(lambda x: mp.diff(lambda t: mp.log(law.pdf(t)), x), (low, high), solver="anderson"))


def agrees(case: Case, law: Any) -> Case:
    """SciPy confirms the parameterisation."""
    np.testing.assert_allclose(law.logpdf(case["points"]), case["log_prob"], 1e-8, 1e-8, err_msg=case["name"])
    return case


def exact(*parameters: float) -> list[Any]:
    return [mp.mpf(value) for value in parameters]


def cases() -> Iterator[Case]:
    real = [-60, -10.1, 0, 0.7, 3, 45]
    unit = [-0.1, 1e-200, 1e-9, 0.3, 0.9, 1 - 2.0**-30, 1.2]
    p: list[float]
    for p in [[2.5, 1.5], [0.8, 3]]:
        law = exp_inverse_gamma(*exact(*p))
        yield whole("ExpInverseGamma", p, law, [-7, 0, 2, 45, 2000], mode=peak_of(law, -2, 2))
        law = sigmoid_beta(*exact(*p))
        yield whole("SigmoidBeta", p, law, [-2000, -70, -3, 0, 30, 70, 2000], mode=peak_of(law, -2, 2))
    for p in [[0.7, 1.8], [-1, 0.5]]:
        yield agrees(whole("Moyal", p, moyal(*exact(*p)), [-4, 0, 3, 45, 300], mode=p[0]), stats.moyal(*p))
        yield whole("LogitNormal", p, logit_normal(*exact(*p)), unit)
    for p in [[2.5, 4], [0.7, 1.5]]:
        law = kumaraswamy(*exact(*p))
        case = whole("Kumaraswamy", p, law, unit, mode=peak_of(law, 0.3, 0.7) if p[0] > 1 else 0)
        confirmed(tails("Kumaraswamy", p, law, [0.01, 0.3, 0.9]), peer.Kumaraswamy)
        yield case
    for logits in [1.5, -0.2, 1e-7, 30, -200]:
        law = continuous_bernoulli(*exact(logits))
        case = whole("ContinuousBernoulli", [logits], law, [*unit, 0, 1], mode=float(logits > 0))
        yield confirmed(case, lambda x: peer.ContinuousBernoulli(logits=x)) if abs(logits) < 2 else case
    for p in [[4.5, 0, 1.8], [1.5, -1, 0.5]]:
        # E |T|, since the integral converges too slowly.
        mean = p[1] + p[2] * 2 * p[0] / (p[0] - 1) * stats.t(p[0]).pdf(0)
        heavy = {} if p[0] > 2 else {"mean": mean, "variance": inf}
        yield whole("HalfStudentT", p, half_student_t(*exact(*p)), [-2, 1e-9, 0.5, 9, 1e40], mode=p[1], **heavy)
    for p in [[0.3, 0.2], [-1, 1.2]]:
        law = log_logistic(*exact(*p))
        rest = {"mode": peak_of(law, 1, 1.5)} if p[1] < 1 else {"mode": 0, "mean": inf, "variance": inf}
        case = whole("LogLogistic", p, law, [-1, 1e-9, 0.3, 4, 1e9], **rest)
        yield agrees(case, stats.fisk(1 / p[1], 0, np.exp(p[0])))
    for p in [[1.5, 2], [0.5, 0.3], [1.0, 800]]:
        law = inverse_gaussian(*exact(*p))
        case = whole("InverseGaussian", p, law, [-1, 1e-4, 0.3, 1, 1.5, 5000], mode=peak_of(law, p[0] / 9, p[0]))
        yield agrees(case, stats.invgauss(p[0] / p[1], 0, p[1]))
    sections: list[tuple[list[float], list[float]]] = [
        ([0.3, 1.2, -1, 2.5], [-2, -1, -0.999, 0.3, 2, 2.5, 3]),
        ([-1.5, 0.7, 0, 3], [-2, 0, 1e-9, 0.3, 2, 3]),
        ([0, 1, 1000, inf], [999, 1000, 1000.001, 1000.1, 2000]),
        ([100, 2, -inf, 0.5], [-50, 0, 0.49, 0.5, 1]),
        ([0, 1, 6, 6.2], [6, 6.001, 6.1]),
        ([0, 1e4, 0, 1], [0, 0.5, 0.99]),
        ([0, 1, -inf, inf], [-60, 0, 45]),
    ]
    for p, points in sections:
        yield whole("TruncatedNormal", p, truncated_normal(*exact(*p)), points, mode=min(max(p[0], p[2]), p[3]))
    for p in [[0.7, 1.8, 0.5], [-1, 0.5, 40]]:
        case = whole("ExponentiallyModifiedGaussian", p, modified_gaussian(*exact(*p)), real, entropy=None)
        yield agrees(case, stats.exponnorm(1 / (p[1] * p[2]), p[0], p[1]))
    for p in [[0.5, 1.5, 0.7, 1.8], [-1, 0.9, -1, 0.5]]:
        yield agrees(whole("JohnsonSU", p, johnson_su(*exact(*p)), real, entropy=None), stats.johnsonsu(*p))
    for p in [[0.7, 1.8, 0.4, 1.5], [-1, 0.5, -0.8, 0.7]]:
        yield whole("SinhArcsinh", p, sinh_arcsinh(*exact(*p)), real, entropy=None)
    for p in [[0.7, 1.8], [-2.5, 0.3], [1.0, 0], [3.0, 60]]:
        spread = float(1 - mp.besseli(1, p[1]) / mp.besseli(0, p[1]))
        law = von_mises(*exact(*p))
        case = whole("VonMises", p, law, [-3.14, -1, 0.7, 3, 3.14], mean=p[0], mode=p[0], variance=spread)
        # PyTorch's Bessel function is a polynomial good to 2e-7.
        yield confirmed(case, peer.VonMises, 1e-6) if p[1] > 0 else case


def far_tails() -> Iterator[Case]:
    """Where the probabilities underflow, and parameters at which a plain formula cancels."""
    yield tails("Gamma", [2.5, 1], gamma(mp.mpf(2.5)), [1e-300, 2000, 1e8])
    yield tails("ExpGamma", [1e-3, 1], mapped(gamma(mp.mpf(1e-3)), mp.exp, mp.exp), [-1e4, -70, -1, 8])
    yield tails("Gumbel", [0, 1], mapped(EXPONENTIAL, lambda x: mp.exp(-x), lambda x: mp.exp(-x), sign=-1), [-9, 2000])
    yield tails("Moyal", [0, 1], moyal(0, 1), [-9, 5000])
    yield tails("Weibull", [9, 1], mapped(EXPONENTIAL, lambda x: x**9, lambda x: 9 * x**8, 0), [1e-200, 50])
    yield tails("Chi", [3], mapped(gamma(mp.mpf(1.5)), lambda x: x * x / 2, lambda x: x, 0), [1e-200, 500])
    for c in [1e-9, -1e-3, 0.03, 0.7]:
        k = mp.mpf(c)
        law = mapped(EXPONENTIAL, lambda x: (1 + k * x) ** (-1 / k), lambda x: (1 + k * x) ** (-1 / k - 1), sign=-1)  # noqa: B023
        with mp.workdps(60):
            first, second = mp.gamma(1 - k), mp.gamma(1 - 2 * k)
            moments = {
                "mean": float((first - 1) / k),
                "variance": float((second - first**2) / k**2) if c < 0.5 else inf,
            }
        yield tails("GeneralizedExtremeValue", [0, 1, c], law, [-1.2, 0, 0.1, 500]) | moments
    with mp.workdps(60):
        df = mp.mpf(1e9)
        peak = -mp.log(mp.beta(0.5, df / 2) * mp.sqrt(df))
        densities = [float(peak - (df + 1) / 2 * mp.log1p(x * x / df)) for x in (0, 3)]
    yield {"name": "StudentT", "parameters": [1e9, 0, 1], "points": [0, 3], "log_prob": densities}


if __name__ == "__main__":
    write(__file__, [*cases(), *far_tails()])
