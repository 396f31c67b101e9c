"""What the peers of the train suite share: each case's weights and data, and how its settings are timed."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from launch import progress
from numpy.typing import NDArray
from suite_peer import cases, device, least_seconds, report, shared
from workloads import Sizes

LEARNING_RATE, EPSILON, JITTER = 1e-3, 1e-8, 1e-6
# A timed run has this many steps, over the batch times the size. That makes it about a twentieth of a second in JAX.
WORK = {"motor": 1e6, "spiral": 1e7, "dgp": 4e5, "vae": 6e5, "flow": 3e5, "bnn": 2e6, "mdn": 2e6, "matern": 1e6}

# Trains for the agreed number of steps, waits for the result and returns the last loss.
Train = Callable[[], float]
Settings = Mapping[str, Callable[[], Train]]


@dataclass
class Problem:
    stem: str  # of a case's name

    def __post_init__(self) -> None:
        self.name, self.dtype, sizes = self.stem.split()
        self.sizes = Sizes(*map(int, sizes.split("x")))
        self.steps = min(max(round(WORK[self.name] / (self.sizes.batch * self.sizes.size)), 2), 2000)
        if device() != "cpu":  # enough to hide the start and end of a run
            self.steps = 200

    def get(self, key: str) -> NDArray[Any]:
        """One of Credence's weights by its name, or the "x", "y" or "noise" of the batch that is checked."""
        return np.asarray(shared(f"{self.stem}.{key}"), self.dtype)

    def table(self, key: str) -> NDArray[Any]:
        """All rows of "x" or "y". They repeat the checked batch, since a peer's cost does not depend on them."""
        return self.get(key)[np.arange(self.sizes.rows) % self.sizes.batch]


def time_setting(prepare: Callable[[], Train]) -> tuple[float, float]:
    """The seconds of a run, and those of compiling it."""

    def run() -> None:
        if not math.isfinite(loss := train()):
            raise FloatingPointError(f"the loss is {loss}")

    start = time.perf_counter()
    train = prepare()
    run()
    first = time.perf_counter() - start
    best = float(least_seconds(run, 0.25))
    return best, max(first - best, 0.0)


def measure(prepare: Callable[[Problem], tuple[list[float], Settings]], version: str) -> None:
    """`prepare` gives the losses of the checked steps, as far as the peer can take Credence's, and its settings."""
    failed = []
    for stem, names in groupby(cases(), lambda case: case.rpartition(" ")[0]):
        problem = Problem(stem)
        start = time.perf_counter()
        losses, settings = prepare(problem)
        preparing = time.perf_counter() - start
        timed = {}
        for setting, make in settings.items():
            try:
                timed[setting] = time_setting(make)
            except Exception as error:  # another setting may still work
                progress(f"{stem}, {setting}: {type(error).__name__}: {' '.join(str(error).split())[:300]}")
        if not timed:
            failed.append(stem)
            continue
        setting = min(timed, key=timed.__getitem__)
        seconds, compiling = timed[setting]
        more = {"setting": setting, "compile_s": round(preparing + compiling, 2), "version": version}
        second = {"second_check": losses[1]} if len(losses) > 1 else {}
        for case in names:
            report(case, seconds / problem.steps, losses[0] if losses else None, **more, **second)
    if failed:
        raise SystemExit(f"every setting failed for {failed}")
