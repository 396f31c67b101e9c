"""A peer's side of a suite, which suite.py runs as PROGRAM FOLDER CASE..."""

import json
import os
import resource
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


def is_brief() -> bool:
    """Whether to leave out a setting that takes a minute to prepare, and is known to lose."""
    return "CREDENCE_BENCH_BRIEF" in os.environ


def device() -> str:
    return os.environ.get("CREDENCE_BENCH_DEVICE", "cpu")


def least_seconds(work: Callable[[], object], seconds: float = 0.5) -> float:
    """The least time over at least three runs, or two long ones, so that compiling in the first does not count."""
    times: list[float] = []
    while len(times) < (2 if sum(times[1:]) > 1 else 3) or sum(times[1:]) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def report(case: str, seconds: float, check: float | None, **more: object) -> None:
    """A case may be reported once for each setting; the fastest counts. Without a check, nothing is compared."""
    line = {"case": case, "seconds": seconds} | ({} if check is None else {"check": float(check)})
    peak = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, 1)
    print(json.dumps(line | more | {"peak_memory_mb": peak}), flush=True)
