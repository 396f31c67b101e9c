"""Reference values for math/special.h, from mpmath: each function at many arguments, with its partial derivatives."""

from collections.abc import Callable
from typing import Any

import mpmath as mp
from common import Case, write

mp.mp.dps = 40

GAMMA = [
    (2.5, 1.3),
    (0.3, 1e-5),
    (1e-3, 0.5),
    (0.5, 30),
    (40, 35),
    (40, 90),
    (3000, 3100),
    (2.5, 2000),
    (9, 1e-200),
    (500, 3),
    (200, 1e-9),
    (1, 1),
]
BETA = [
    (2.5, 4, 0.3),
    (0.3, 0.5, 1e-9),
    (0.5, 300, 0.001),
    (40, 60, 0.45),
    (3, 0.01, 0.5),
    (2, 3, 1 - 2.0**-40),
    (9, 2, 1e-200),
    (2000, 1500, 0.05),
    (1, 1, 0.25),
]


def log_p(a: Any, x: Any) -> Any:
    return mp.log(mp.gammainc(a, 0, x, regularized=True)) if x < a else mp.log1p(-mp.exp(log_q(a, x)))


def log_q(a: Any, x: Any) -> Any:
    return mp.log(mp.gammainc(a, x, regularized=True)) if x >= a else mp.log1p(-mp.exp(log_p(a, x)))


def log_i(a: Any, b: Any, x: Any) -> Any:
    if x > 0.9:
        return mp.log1p(-mp.betainc(b, a, 0, 1 - x, regularized=True))
    return mp.log(mp.betainc(a, b, 0, x, regularized=True))


def case(name: str, function: Callable[..., Any], rows: list[Any]) -> Case:
    def slope(row: list[Any], index: int) -> float:
        step = row[index] * mp.mpf(10) ** -20
        with mp.workdps(50):
            ends = [function(*row[:index], row[index] + sign * step, *row[index + 1 :]) for sign in (1, -1)]
            return float((ends[0] - ends[1]) / (2 * step))

    exact = [[mp.mpf(value) for value in row] for row in rows]
    return {
        "name": name,
        "parameters": list(zip(*rows, strict=True)),
        "value": [float(function(*row)) for row in exact],
        "slopes": [[slope(row, index) for row in exact] for index in range(len(rows[0]))],
    }


if __name__ == "__main__":
    write(
        __file__,
        [case("log_gamma_p", log_p, GAMMA), case("log_gamma_q", log_q, GAMMA), case("log_beta_inc", log_i, BETA)],
    )
