"""A peer's side of a suite, which suite.py runs as PROGRAM FOLDER CASE..."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def cases() -> list[str]:
    """Those that Credence has just run. A peer reports the ones it can do."""
    return sys.argv[2:]


def shared(name: str) -> NDArray[np.float64]:
    """A tensor that Credence's side left."""
    (path,) = Path(sys.argv[1]).glob(f"{name}@*")
    return np.fromfile(path).reshape([int(size) for size in path.name.partition("@")[2].split("x") if size])


def least_seconds(work: Callable[[], object], seconds: float = 0.5) -> float:
    """The least time over at least three runs, so that compiling in the first does not count."""
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report(case: str, seconds: float, check: float) -> None:
    """A case may be reported once for each setting; the fastest counts."""
    print(json.dumps({"case": case, "seconds": seconds, "check": float(check)}), flush=True)
