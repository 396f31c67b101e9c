"""pyABC to the same tolerance: on one process and on two, with its database in memory."""

import logging
import math
import random
import time
from typing import Any

import numpy as np
import pyabc
from suite_peer import cases, report

Parameters = dict[str, float]


def normal_mean(theta: Parameters) -> Parameters:
    return {"x": random.gauss(theta["a"], 0.5), "y": 0}


def two_moons(theta: Parameters) -> Parameters:
    angle, radius = math.pi * (random.random() - 0.5), random.gauss(0.1, 0.01)
    return {
        "x": radius * math.cos(angle) + 0.25 - abs(theta["a"] + theta["b"]) / math.sqrt(2),
        "y": radius * math.sin(angle) + (theta["b"] - theta["a"]) / math.sqrt(2),
    }


def distance(a: Parameters, b: Parameters) -> float:
    return math.hypot(a["x"] - b["x"], a["y"] - b["y"])


def run(case: str, sampler: Any) -> None:
    if case == "normal_mean":
        model, prior, x, tolerances = normal_mean, {"a": pyabc.RV("norm", 0, 1)}, 2, [1.0, 0.15]
    else:
        model, prior, x, tolerances = two_moons, {key: pyabc.RV("uniform", -1, 2) for key in "ab"}, 0, [0.25, 0.05]
    start = time.perf_counter()
    # Two tolerances, chosen beforehand, spare it the generations of an adaptive schedule.
    abc = pyabc.ABCSMC(
        model, pyabc.Distribution(**prior), distance, 1000, eps=pyabc.ListEpsilon(tolerances), sampler=sampler
    )
    abc.new("sqlite://", {"x": x, "y": 0})
    frame, weights = abc.run(max_nr_populations=len(tolerances)).get_distribution()
    total = frame.to_numpy().sum(1)
    report(case, time.perf_counter() - start, weights @ (total if case == "normal_mean" else np.abs(total)))


if __name__ == "__main__":
    logging.disable(logging.INFO)
    for name in {"normal_mean", "two_moons"}.intersection(cases()):
        for each in (pyabc.SingleCoreSampler(), pyabc.MulticoreEvalParallelSampler(2)):
            run(name, each)
