"""The command line and the clock that all peers share."""

import argparse
import json
import math
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from workloads import DEFAULTS, Sizes

LEARNING_RATE = 1e-3
JITTER = 1e-6
REPEATS = 5
PREDICT_ROWS, PREDICT_DRAWS = 1000, 100
STEPS = {"motor": 2000, "spiral": 5000, "dgp": 30, "vae": 200, "flow": 50}

# Trains for the agreed number of steps, waits for the result and returns the last loss.
Train = Callable[[], float]


def read_arguments(description: str | None, names: Iterable[str]) -> tuple[str, Sizes, int]:
    """Returns the workload's name, its sizes and the number of steps in one timed run."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("name", choices=list(names))
    for flag in ("--rows", "--batch", "--size"):
        parser.add_argument(flag, type=int, required=True)
    arguments = parser.parse_args()
    sizes, default = Sizes(arguments.rows, arguments.batch, arguments.size), DEFAULTS[arguments.name]
    # Larger problems take fewer steps, so that a run stays short.
    growth = max(1.0, sizes.batch * sizes.size / (default.batch * default.size))
    return arguments.name, sizes, max(3, round(STEPS[arguments.name] / growth))


def seconds_for(train: Train) -> float:
    start = time.perf_counter()
    loss = train()
    elapsed = time.perf_counter() - start
    if not math.isfinite(loss):
        raise FloatingPointError(f"the loss is {loss}")
    return elapsed


def report_fastest(
    settings: Mapping[str, Callable[[], Train]], steps: int, version: str, predict: Train | None = None
) -> None:
    """Times each setting and prints one JSON line for the fastest, naming any that failed."""
    timed: list[dict[str, Any]] = []
    failed = {}
    for setting, prepare in settings.items():
        try:
            train = prepare()
            first = seconds_for(train)
            best = min(seconds_for(train) for _ in range(REPEATS))
        except Exception as error:  # another setting may still work
            failed[setting] = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
            continue
        us_per_step, compile_s = round(best / steps * 1e6, 2), round(max(first - best, 0.0), 2)
        timed.append({"us_per_step": us_per_step, "compile_s": compile_s, "setting": setting, "version": version})
    if not timed:
        raise SystemExit(f"every setting failed: {failed}")
    fastest = min(timed, key=lambda run: run["us_per_step"])
    unit = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss, in bytes
    fastest["peak_memory_mb"] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20, 1)
    if predict is not None:
        fastest["predict_us"] = round(min(seconds_for(predict) for _ in range(1 + REPEATS)) * 1e6, 1)
    print(json.dumps(fastest | ({"failed_settings": failed} if failed else {})))
