"""Reference values for the families of vectors and matrices."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import mpmath as mp
import numpy as np
from common import Case, confirmed, write
from scipy import special, stats
from torch import distributions as peer

mp.mp.dps = 30

LOCS = [np.array([0.5, -1.0, 2.0]), np.array([-0.3, 0.2, 0.0])]
TRIANGLES = [
    np.array([[1.2, 0, 0], [0.5, 0.8, 0], [-0.4, 0.3, 1.5]]),
    np.array([[0.6, 0, 0], [-0.9, 1.1, 0], [0.2, 0.7, 0.4]]),
]
VECTORS = np.array([[0.5, -1.0, 2.0], [0.0, 0.0, 0.0], [1.3, 0.4, -2.2], [40.0, -25.0, 60.0]])


def case(name: str, parameters: list[Any], points: Any, log_prob: Any, **statistics: Any) -> Case:
    return {"name": name, "parameters": parameters, "points": points, "log_prob": log_prob} | statistics


def normal(name: str, parameters: list[Any], mean: Any, covariance: Any) -> Case:
    law = stats.multivariate_normal(mean, covariance)
    marginals = stats.norm(mean, np.sqrt(np.diag(covariance)))
    moments = {"mean": mean, "mode": mean, "variance": np.diag(covariance), "covariance": covariance}
    tails = {"log_cdf": marginals.logcdf(VECTORS), "log_survival": marginals.logsf(VECTORS)}
    return case(name, parameters, VECTORS, law.logpdf(VECTORS), entropy=law.entropy(), **moments, **tails)


def normals() -> Iterator[Case]:
    for loc, lower in zip(LOCS, TRIANGLES, strict=True):
        matrix, diagonal, factor = lower @ lower.T, np.diag(lower), lower[[2, 1, 0], :2]
        yield confirmed(
            normal("MultivariateNormalTriL", [loc, lower], loc, matrix),
            lambda m, s: peer.MultivariateNormal(m, scale_tril=s),
        )
        yield confirmed(
            normal("MultivariateNormalDiag", [loc, diagonal], loc, np.diag(diagonal**2)),
            lambda m, s: peer.Independent(peer.Normal(m, s), 1),
        )
        yield confirmed(normal("MultivariateNormalFullCovariance", [loc, matrix], loc, matrix), peer.MultivariateNormal)
        yield confirmed(
            normal("MultivariateNormalFromPrecision", [loc, matrix], loc, np.linalg.inv(matrix)),
            lambda m, p: peer.MultivariateNormal(m, precision_matrix=p),
        )
        summed = np.diag(diagonal) + factor @ factor.T
        yield confirmed(
            normal("MultivariateNormalDiagPlusLowRankCovariance", [loc, diagonal, factor], loc, summed),
            lambda m, d, w: peer.LowRankMultivariateNormal(m, w, d),
        )


def matrix_normals() -> Iterator[Case]:
    for vector, row, other in zip(LOCS, TRIANGLES, TRIANGLES[::-1], strict=True):
        loc, column = np.outer(vector, [1, -0.5]), other[:2, :2]
        rows, columns = row @ row.T, column @ column.T
        law = stats.matrix_normal(loc, rows, columns)
        points = np.stack([VECTORS, VECTORS[::-1]], -1)
        moments = {"mean": loc, "mode": loc, "variance": np.diag(np.kron(rows, columns)).reshape(3, 2)}
        yield case("MatrixNormal", [loc, row, column], points, law.logpdf(points), entropy=law.entropy(), **moments)


def student_ts() -> Iterator[Case]:
    for df, loc, lower in zip([9.5, 14], LOCS, TRIANGLES, strict=True):
        law = stats.multivariate_t(loc, lower @ lower.T, df)
        covariance = lower @ lower.T * stats.t(df).var()
        moments = {"mean": loc, "mode": loc, "variance": np.diag(covariance), "covariance": covariance}
        points = np.vstack([VECTORS, [1e9, 0, -1e8]])
        parameters = [df, loc, lower]
        yield case("MultivariateStudentT", parameters, points, law.logpdf(points), entropy=law.entropy(), **moments)


def dirichlets() -> Iterator[Case]:
    inside = [[0.2, 0.3, 0.5], [0.9, 0.0625, 0.0375], [1e-30, 0.25, 0.75]]
    outside = [[0.5, 0.5, 0.5], [-0.1, 0.6, 0.5]]
    for a in map(np.array, [[2.5, 1.5, 4.0], [0.4, 0.9, 3.0], [300.0, 20.0, 700.0]]):
        law = stats.dirichlet(a)
        mode = (a - 1) / (a.sum() - 3) if a.min() > 1 else np.full(3, np.nan)
        moments = {"mean": law.mean(), "variance": law.var(), "covariance": law.cov(), "mode": mode}
        log_prob = [law.logpdf(x) for x in inside] + [-np.inf] * len(outside)
        found = case("Dirichlet", [a], inside + outside, log_prob, entropy=law.entropy(), **moments)
        yield confirmed(found, peer.Dirichlet)


def wisharts() -> Iterator[Case]:
    square = TRIANGLES[0] @ TRIANGLES[0].T
    inside = [np.eye(3), 7 * square, 0.01 * square, 300 * TRIANGLES[1] @ TRIANGLES[1].T]
    outside = [np.diag([1.0, -1.0, 1.0]), TRIANGLES[0]]

    def described(name: str, parameters: list[Any], law: Any, entropy: float) -> Case:
        log_prob = [law.logpdf(x) for x in inside] + [-np.inf] * len(outside)
        moments = {"mean": law.mean(), "variance": law.var(), "mode": law.mode()}
        return case(name, parameters, inside + outside, log_prob, entropy=entropy, **moments)

    for df, lower in zip([6.5, 4.25], TRIANGLES, strict=True):
        law = stats.wishart(df, lower @ lower.T)
        found = described("WishartTriL", [df, lower], law, law.entropy())
        yield confirmed(found, lambda n, s: peer.Wishart(n, scale_tril=s))
    for df, lower in zip([16.5, 21], TRIANGLES, strict=True):
        scale = lower @ lower.T
        # The entropy is that of the inverse W, plus the mean log Jacobian of inversion, -(d + 1) log det W.
        mean_log_det = sum(special.digamma((df - i) / 2) + np.log(2) for i in range(3)) - np.linalg.slogdet(scale)[1]
        entropy = stats.wishart(df, np.linalg.inv(scale)).entropy() - 4 * mean_log_det
        yield described("InverseWishartTriL", [df, lower], stats.invwishart(df, scale), entropy)


def correlations() -> Iterator[Case]:
    """From the vine construction (Lewandowski, Kurowicka and Joe, 2009), whose partial correlations are independent."""
    d = 4
    rows = np.tril([[1, 0, 0, 0], [0.5, 1, 0, 0], [-0.7, 0.2, 1, 0], [0.1, 0.9, -0.4, 1]])
    unscaled = [np.eye(d), rows, rows - 0.8 * np.eye(d)]
    factors = [x / np.linalg.norm(x, axis=1, keepdims=True) for x in unscaled]
    matrices = [x @ x.T for x in factors]
    for eta in [2.5, 0.8, 1.0]:
        # A partial correlation in column j is 2 Beta(b_j, b_j) - 1, and L_ii^2 is the product of 1 - z^2 along row i.
        b = eta + (d - 2 - np.arange(d - 1)) / 2
        counts = d - 1 - np.arange(d - 1)
        log_constant = counts @ ((2 * b - 1) * np.log(2) + special.betaln(b, b))
        mean_logs = np.append(0, np.cumsum(special.digamma(b) - special.digamma(b + 0.5)))
        means = np.append(1, np.cumprod(special.beta(b + 0.5, 0.5) / special.beta(b, 0.5)))
        mean_squares = np.append(1, np.cumprod(b / (b + 0.5)))
        jacobian_powers = d - 1 - np.arange(d)
        entropy = log_constant - (eta - 1) * mean_logs.sum()
        mode = np.eye(d) if eta > 1 else np.full((d, d), np.nan)
        log_prob = [(eta - 1) * np.linalg.slogdet(x)[1] - log_constant for x in matrices]
        yield case(
            "LKJ",
            [eta],
            [*matrices, 2 * np.eye(d), 1.9 * np.eye(d) - 0.9],
            [*log_prob, -np.inf, -np.inf],
            mean=np.eye(d),
            variance=(1 - np.eye(d)) / (2 * eta + d - 1),
            mode=mode,
            entropy=entropy,
        )
        log_prob = [value + jacobian_powers @ np.log(np.diag(x)) for value, x in zip(log_prob, factors, strict=True)]
        below = np.tril(np.ones((d, 1)) * np.append(mean_squares[:-1] / (2 * b + 1), 0), -1)
        found = case(
            "CholeskyLKJ",
            [eta],
            [*factors, rows, -np.eye(d), np.eye(d)[::-1]],
            log_prob + [-np.inf] * 3,
            mean=np.diag(means),
            variance=below + np.diag(mean_squares - means**2),
            mode=mode,
            entropy=entropy - jacobian_powers @ mean_logs / 2,
        )
        yield confirmed(found, partial(peer.LKJCholesky, d))


def unit(x: Any) -> Any:
    return np.asarray(x) / np.linalg.norm(x, axis=-1, keepdims=True)


def sphere_area(d: int) -> Any:
    return 2 * mp.pi ** (mp.mpf(d) / 2) / mp.gamma(mp.mpf(d) / 2)


def directional(name: str, free: Any, k: float, profile: Callable[[Any], Any]) -> Case:
    """The density proportional to exp(k profile(cosine)), with everything by quadrature over the angle."""
    direction, d = unit(free), len(free)
    knots = sorted({0, mp.pi / 2, mp.pi} | {min(mp.pi, i / mp.sqrt(k + d)) for i in range(1, 20, 2)})

    def integral(f: Callable[[Any], Any]) -> Any:
        def weight(s: Any) -> Any:
            return mp.exp(k * profile(mp.cos(s))) * mp.sin(s) ** (d - 2)

        scale = max(weight(s) for s in knots)  # quad's tolerance is absolute
        return scale * mp.quad(lambda s: f(mp.cos(s)) * weight(s) / scale if weight(s) else 0, knots)

    total = integral(lambda _: 1)
    log_constant = mp.log(total * sphere_area(d - 1))
    first, second = integral(lambda c: c) / total, integral(lambda c: c * c) / total
    along = np.outer(direction, direction)
    covariance = float(second - first**2) * along + float((1 - second) / (d - 1)) * (np.eye(d) - along)
    points = unit([direction, np.cos(np.arange(d)), direction + 0.05, 0.2 - direction])
    return case(
        name,
        [free, k],
        [*points, 1.1 * direction],
        [float(k * profile(mp.mpf(x @ direction)) - log_constant) for x in points] + [-np.inf],
        mean=float(first) * direction,
        variance=np.diag(covariance),
        covariance=covariance,
        mode=direction,
        entropy=float(log_constant - k * integral(profile) / total),
    )


def spheres() -> Iterator[Case]:
    long = np.sin(np.arange(1, 13))
    settings = [([0.6, -1.0, 0.8], 3.5), ([-1.5, 0.2, 0.4], 0.3), ([0.0, 1.0], 40), (long, 20), (long[:5], 5000)]
    for free, k in settings:
        found = directional("VonMisesFisher", free, k, lambda c: c - 1)
        expected = stats.vonmises_fisher(unit(free), k).logpdf(np.array(found["points"][:-1]))
        np.testing.assert_allclose(found["log_prob"][:-1], expected, 1e-9, 1e-9)
        yield found
        yield directional("PowerSpherical", free, k, lambda c: mp.log((1 + c) / 2))
    for d in [3, 3, 2, 7]:  # the first two cases must have one event shape
        log_area = float(mp.log(sphere_area(d)))
        points = [unit(np.arange(1.0, d + 1)), np.ones(d)]
        moments = {"mean": np.zeros(d), "variance": np.full(d, 1 / d), "covariance": np.eye(d) / d}
        yield case("SphericalUniform", [d], points, [-log_area, -np.inf], entropy=log_area, **moments)


def processes() -> Iterator[Case]:
    """With a squared exponential kernel, and the first feature as the mean."""
    new = np.array([[0.0, 0.3], [0.9, -0.4], [2.0, 0.5]])
    seen = np.array([[-0.5, 0.0], [0.4, 0.6], [1.1, -1.0], [2.6, 0.2]])
    for scale, shift, noise, y in [(1.3, 0.0, 0.2, [0.3, -0.8, 1.9, 2.0]), (0.7, 0.25, 0.05, [1.0, 0.1, 0.4, 3.1])]:
        both = np.vstack([new + shift, seen - shift])
        joint = np.exp(-0.5 * ((both[:, None] - both) ** 2).sum(-1) / scale**2) + noise * np.eye(7)
        yield normal("GaussianProcess", [scale, both[:3], noise], both[:3, 0], joint[:3, :3])
        precision = np.linalg.inv(joint)
        covariance = np.linalg.inv(precision[:3, :3])
        mean = both[:3, 0] - covariance @ precision[:3, 3:] @ (y - both[3:, 0])
        yield normal("GaussianProcessRegressionModel", [scale, both[:3], both[3:], y, noise], mean, covariance)


def cases() -> Iterator[Case]:
    for part in [normals, matrix_normals, student_ts, dirichlets, wisharts, correlations, spheres, processes]:
        yield from part()


if __name__ == "__main__":
    write(__file__, cases())
