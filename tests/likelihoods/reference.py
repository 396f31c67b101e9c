"""Writes reference.h: integrals over f ~ N(loc, scale) by SciPy's quadrature, and GPflow's expected log densities.

Run it with the environment of bench/requirements-gpflux.txt.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import gpflow
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from scipy import integrate, special, stats

CUTS = np.array([-np.inf, -1.0, 0.2, 1.5, np.inf])


class Ordinal:
    """P(y <= k) = Phi(cut[k] - f), with the methods of a SciPy distribution."""

    def __init__(self, f: Any) -> None:
        self.f = f

    def logpmf(self, y: float) -> Any:
        low, high = CUTS[int(y)] - self.f, CUTS[int(y) + 1] - self.f
        inner, outer = special.log_ndtr(np.minimum(high, -low)), special.log_ndtr(np.minimum(low, -high))
        return inner + np.log1p(-np.exp(outer - inner))

    def logcdf(self, y: float) -> Any:
        return special.log_ndtr(CUTS[int(y) + 1] - self.f)

    def mean(self) -> Any:
        return sum(k * np.exp(self.logpmf(k)) for k in range(4))

    def var(self) -> Any:
        return sum((k - self.mean()) ** 2 * np.exp(self.logpmf(k)) for k in range(4))


def gamma(concentration: float) -> Callable[[Any], Any]:
    return lambda f: stats.gamma(concentration, scale=np.exp(f) / concentration)


def beta(concentration: float) -> Callable[[Any], Any]:
    return lambda f: stats.beta(concentration * special.expit(f), concentration * special.expit(-f))


# Each name has p(y | f) and its cases (loc, scale, y). In the first case a Gauss-Hermite rule is accurate.
MODELS: dict[str, tuple[Callable[[Any], Any], list[tuple[float, float, float]]]] = {
    "Gaussian": (lambda f: stats.norm(f, 0.5), [(0.3, 0.4, 1), (0, 20, 70)]),
    "StudentT": (lambda f: stats.t(3, f, 0.5), [(0.3, 0.4, 1), (0, 1, 40), (0, 30, -50)]),
    "NarrowStudentT": (lambda f: stats.t(3, f, 0.001), [(0, 0.0005, 0.001), (0, 1, 0.2), (0, 1, 7), (0, 1, -12)]),
    "LightStudentT": (lambda f: stats.t(30, f, 0.001), [(0, 0.0005, 0.001), (0, 1, -12), (0, 1, 22), (0, 1, 30)]),
    "Probit": (lambda f: stats.bernoulli(special.ndtr(f)), [(0.3, 0.8, 0), (-3, 20, 1)]),
    "Logit": (lambda f: stats.bernoulli(special.expit(f)), [(0.3, 0.8, 0), (-3, 20, 1), (25, 30, 1), (-40, 3, 1)]),
    "Poisson": (
        lambda f: stats.poisson(np.exp(f)),
        [(0.3, 0.4, 2), (7, 1, 1000), (7, 0.01, 1200), (0, 1, 1e5), (7, 1, 0), (-2, 4, 0)],
    ),
    "Gamma": (gamma(2.5), [(0.3, 0.4, 2), (0, 3, 1e-4), (0, 1, 1e6)]),
    "NarrowGamma": (gamma(2000), [(0, 0.01, 1.02), (0, 1, 3), (0, 1, 1e-5)]),
    "Beta": (beta(8), [(0.3, 0.4, 0.7), (0, 5, 0.999), (2, 1, 1e-6)]),
    "NarrowBeta": (beta(5000), [(0, 0.01, 0.51), (0, 1, 0.7), (-3, 0.5, 0.99)]),
    "Ordinal": (Ordinal, [(0.3, 0.6, 2), (0.3, 0.6, 0), (-20, 1, 3), (20, 1, 1), (2, 3, 1)]),
    "Laplace": (lambda f: stats.laplace(f, 0.05), [(0, 0.005, 0.1), (0, 1, 0.3), (0, 1, 30), (0, 0.05, 0.03)]),
}

# GPflow's twin, and the shift from our f to its f.
TWINS = {
    "Gaussian": (gpflow.likelihoods.Gaussian(0.25), 0.0),
    "StudentT": (gpflow.likelihoods.StudentT(0.5, 3.0), 0.0),
    "Probit": (gpflow.likelihoods.Bernoulli(lambda f: 0.5 * tf.math.erfc(-f / np.sqrt(2))), 0.0),
    "Logit": (gpflow.likelihoods.Bernoulli(tf.sigmoid), 0.0),
    "Poisson": (gpflow.likelihoods.Poisson(), 0.0),
    "Gamma": (gpflow.likelihoods.Gamma(shape=2.5), -np.log(2.5)),
    "Beta": (gpflow.likelihoods.Beta(tf.sigmoid, 8.0), 0.0),
}


def log_density(law: Any, y: float) -> Any:
    is_discrete = isinstance(law, Ordinal) or hasattr(law.dist, "pmf")
    return law.logpmf(y) if is_discrete else law.logpdf(y)


def quad(function: Callable[[Any], Any], edges: Any) -> float:
    """Adaptive quadrature over all the panels at once."""
    low, length = edges[:-1], np.diff(edges)
    return float(integrate.quad(lambda u: np.sum(function(low + u * length) * length), 0, 1, epsrel=1e-11)[0])


def mean(h: Callable[[Any], Any], loc: float, scale: float) -> float:
    return quad(lambda z: h(loc + scale * z) * stats.norm.pdf(z), np.linspace(-18, 18, 1001))


def log_mean(log_h: Callable[[Any], Any], loc: float, scale: float) -> float:
    def whole(z: Any) -> Any:
        return np.nan_to_num(log_h(loc + scale * z) + stats.norm.logpdf(z), nan=-np.inf, neginf=-np.inf)

    edges = np.linspace(-40, 40, 16001)
    top = whole(edges).max()
    return float(np.log(quad(lambda z: np.exp(whole(z) - top), edges)) + top)


def row(name: str, law: Callable[[Any], Any], case: tuple[float, float, float], is_first: bool) -> str:
    loc, scale, y = case
    centre = mean(lambda f: law(f).mean(), loc, scale)
    explained = mean(lambda f: (law(f).mean() - centre) ** 2, loc, scale)
    expected = mean(lambda f: np.nan_to_num(log_density(law(f), y), neginf=0), loc, scale) if is_first else np.nan
    from_gpflow = np.nan
    if is_first and name in TWINS:
        twin, shift = TWINS[name]
        columns = (np.array([[value]], float) for value in (0, loc + shift, scale**2, y))
        from_gpflow = twin.variational_expectations(*columns).numpy().item()
    values = [
        *case,
        log_mean(lambda f: log_density(law(f), y), loc, scale),
        log_mean(lambda f: law(f).logcdf(y), loc, scale),
        centre,
        explained + mean(lambda f: law(f).var(), loc, scale),
        explained,
        expected,
        from_gpflow,
    ]
    return f'{{"{name}", {", ".join(f"{value:.12g}" for value in values).replace("nan", "NAN")}}},'


def heteroscedastic() -> str:
    """At mean N(0.3, 0.4), log scale N(-0.5, 0.3) and y = 1."""
    twin = gpflow.likelihoods.HeteroskedasticTFPConditional(tfp.distributions.Normal, tfp.bijectors.Exp())
    f = (np.zeros((1, 1)), np.array([[0.3, -0.5]]), np.array([[0.4, 0.3]]) ** 2)
    y = np.ones((1, 1))
    values = {
        "Expected": twin.variational_expectations(*f, y),
        "LogProb": twin.predict_log_density(*f, y),
        "Variance": twin.predict_mean_and_var(*f)[1],
    }
    return "\n".join(
        f"inline constexpr double kHeteroscedastic{name} = {value.numpy().item():.12g};"
        for name, value in values.items()
    )


def main() -> None:
    with np.errstate(all="ignore"):
        rows = [row(name, law, case, case is cases[0]) for name, (law, cases) in MODELS.items() for case in cases]
    lines = "\n".join(rows)
    Path(__file__).with_suffix(".h").write_text(f"""// Written by reference.py.
#pragma once

#include <cmath>
#include <string>
#include <vector>

namespace credence::test {{

/// For f ~ N(loc, scale). `expected` is E log p(y | f) by SciPy, and `gpflow` by GPflow; either may be NaN.
struct Integrated {{
  std::string name;
  double loc, scale, y, log_prob, log_cdf, mean, variance, explained, expected, gpflow;
}};

inline std::vector<Integrated> integrated_cases() {{
  return {{
{lines}
  }};
}}

{heteroscedastic()}

}}  // namespace credence::test
""")


if __name__ == "__main__":
    main()
