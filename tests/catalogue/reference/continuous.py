"""Reference values for the continuous families of single numbers that SciPy gives to 1e-10."""

from collections.abc import Iterator
from math import exp, inf, log, nan
from typing import Any

import torch
from common import Case, confirmed, from_scipy, write
from scipy import stats
from torch import distributions as peer

REAL = [-60, -10.1, 0, 0.7, 3, 45]
POSITIVE = [-1, 0, 1e-9, 0.3, 1, 4, 60]
UNIT = [-0.1, 0, 1e-9, 0.3, 0.9, 1 - 2.0**-30, 1, 1.2]


def confirmed_inside(case: Case, make_peer: Any, low: float, high: float = inf) -> Case:
    """PyTorch leaves the bounds out of some supports."""
    kept = [(x, value) for x, value in zip(case["points"], case["log_prob"], strict=True) if low < x < high]
    confirmed(case | {"points": [x for x, _ in kept], "log_prob": [value for _, value in kept]}, make_peer)
    return case


def on_the_line() -> Iterator[Case]:
    for loc, scale in [(0.7, 1.8), (-1, 0.5)]:
        both = [loc, scale]
        yield confirmed(from_scipy("Normal", both, stats.norm(*both), REAL, mode=loc), peer.Normal)
        yield confirmed(from_scipy("Laplace", both, stats.laplace(*both), REAL, mode=loc), peer.Laplace)
        yield from_scipy("Logistic", both, stats.logistic(*both), REAL, mode=loc)
        yield confirmed(from_scipy("Cauchy", both, stats.cauchy(*both), [*REAL, -1e15, 1e12], mode=loc), peer.Cauchy)
        gumbel = from_scipy("Gumbel", both, stats.gumbel_r(*both), [-4, -2, 0, 0.7, 3, 45], mode=loc)
        yield confirmed(gumbel, peer.Gumbel)
    for df, loc, scale in [(4.5, 0.7, 1.8), (1.5, -1, 0.5), (0.7, 0, 1), (300, 0, 2)]:
        undefined = {} if df > 1 else {"mean": nan}
        case = from_scipy("StudentT", [df, loc, scale], stats.t(df, loc, scale), REAL, mode=loc, **undefined)
        yield confirmed(case, peer.StudentT)
    for loc, scale, power in [(0.7, 1.8, 1.5), (-1, 0.5, 0.6)]:
        law = stats.gennorm(power, loc, scale)
        yield from_scipy("GeneralizedNormal", [loc, scale, power], law, REAL, mode=loc)
    for a, rate in [(2.5, 1.5), (0.4, 3)]:
        law = stats.loggamma(a, -log(rate))
        yield from_scipy("ExpGamma", [a, rate], law, [-90, -5, 0, 1, 4], mode=log(a / rate))


def on_a_half_line() -> Iterator[Case]:
    loc: float
    mode: float
    for rate in [1.5, 0.2]:
        case = from_scipy("Exponential", [rate], stats.expon(0, 1 / rate), POSITIVE, mode=0)
        yield confirmed(case, peer.Exponential)
    for scale in [1.8, 3]:
        yield confirmed(from_scipy("HalfNormal", [scale], stats.halfnorm(0, scale), POSITIVE, mode=0), peer.HalfNormal)
    for loc, scale in [(0, 1.8), (-1, 0.5)]:
        case = from_scipy("HalfCauchy", [loc, scale], stats.halfcauchy(loc, scale), [*POSITIVE, 1e12], mode=loc)
        case["quantile"][-1] = stats.cauchy(loc, scale).isf((1 - case["levels"][-1]) / 2)  # ppf loses digits near 1
        yield confirmed(case, lambda _, s: peer.HalfCauchy(s)) if loc == 0 else case
    for a, b in [(2.5, 1.5), (0.4, 3), (1, 2), (80, 9)]:
        case = from_scipy(
            "Gamma", [a, b], stats.gamma(a, 0, 1 / b), POSITIVE if a < 9 else [0, 0.3, 9, 60], mode=max(a - 1, 0) / b
        )
        yield confirmed(case, peer.Gamma)
    for a, scale in [(4.5, 1.5), (0.8, 3)]:
        points = [-1, 0, 0.01, 0.3, 4, 1e9]
        case = from_scipy("InverseGamma", [a, scale], stats.invgamma(a, 0, scale), points, mode=scale / (a + 1))
        yield confirmed(case, peer.InverseGamma)
    for df in [3.5, 1, 2]:
        yield confirmed(from_scipy("Chi2", [df], stats.chi2(df), POSITIVE, mode=max(df - 2, 0)), peer.Chi2)
        yield from_scipy("Chi", [df], stats.chi(df), [*POSITIVE[:-1], 30], mode=(df - 1) ** 0.5)
    for loc, scale in [(0.3, 0.6), (-1, 1.5)]:
        law = stats.lognorm(scale, 0, exp(loc))
        yield confirmed(from_scipy("LogNormal", [loc, scale], law, POSITIVE, mode=exp(loc - scale**2)), peer.LogNormal)
    for k, scale in [(1.5, 2), (0.6, 0.5), (1, 3)]:
        mode = scale * max(1 - 1 / k, 0) ** (1 / k)
        case = from_scipy("Weibull", [k, scale], stats.weibull_min(k, 0, scale), POSITIVE, mode=mode)
        yield confirmed_inside(case, lambda k, scale: peer.Weibull(scale, k), 0)
    for a, scale in [(3.5, 1.5), (0.8, 0.5)]:
        case = from_scipy("Pareto", [a, scale], stats.pareto(a, 0, scale), [0, 0.5, 1.5, 2, 1e20], mode=scale)
        yield confirmed(case, lambda a, scale: peer.Pareto(scale, a))
    for df1, df2 in [(5, 9), (1.5, 3)]:
        mode = max(df1 - 2, 0) / df1 * df2 / (df2 + 2)
        case = from_scipy("FisherSnedecor", [df1, df2], stats.f(df1, df2), [*POSITIVE, 1e30], mode=mode)
        yield confirmed(case, peer.FisherSnedecor)


def bounded() -> Iterator[Case]:
    points = [-3, -1, -0.5, 0.1, 1.2, 2, 3, 4]
    for low, high, peak in [(-1, 3, 0.5), (-0.5, 2, 1.5), (-1, 3, -1), (-1, 3, 3)]:
        width = high - low
        case = from_scipy("Uniform", [low, high], stats.uniform(low, width), points)
        if low < peak < high:
            yield confirmed_inside(case, peer.Uniform, low, high)
        law = stats.triang((peak - low) / width, low, width)
        yield from_scipy("Triangular", [low, high, peak], law, points, mode=peak)
        temperature = high + 1
        law = stats.beta(1 + temperature * (peak - low) / width, 1 + temperature * (high - peak) / width, low, width)
        yield from_scipy("PERT", [low, peak, high, temperature], law, points, mode=peak)
    for a, b, mode in [(2.5, 4, 1 / 3), (0.6, 0.8, nan), (1, 2, 0), (3, 1, 1)]:
        yield confirmed(from_scipy("Beta", [a, b], stats.beta(a, b), UNIT, mode=mode), peer.Beta)


def extreme_values() -> Iterator[Case]:
    for loc, scale, c in [(0.5, 1.5, 0.2), (-1, 2, -0.3), (0, 1, 0)]:
        parameters = [loc, scale, c]
        mode = loc + scale * ((1 + c) ** -c - 1) / c if c else loc
        law = stats.genextreme(-c, loc, scale)
        yield from_scipy("GeneralizedExtremeValue", parameters, law, [-9 if c else -5, -4, 0, 0.5, 5, 300], mode=mode)
        case = from_scipy(
            "GeneralizedPareto", parameters, stats.genpareto(c, loc, scale), [-2, loc, 1, 5, 300], mode=loc
        )
        yield confirmed(case, peer.GeneralizedPareto)


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)  # its GeneralizedPareto compares with a constant of the default dtype
    write(__file__, [*on_the_line(), *on_a_half_line(), *bounded(), *extreme_values()])
