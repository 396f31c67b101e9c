"""Reference values for the continuous families of single numbers."""

from collections.abc import Iterator

from common import Case, confirmed, from_scipy, write
from scipy import stats
from torch import distributions as peer


def cases() -> Iterator[Case]:
    for loc, scale in [(0.7, 1.8), (-1, 0.5)]:
        points = [-60, -10.1, 0, 0.7, 3, 45]
        yield confirmed(from_scipy("Normal", [loc, scale], stats.norm(loc, scale), points, mode=loc), peer.Normal)


if __name__ == "__main__":
    write(__file__, cases())
