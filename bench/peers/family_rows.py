"""Answers each row that bench/families.py sends with a peer's time for the same work."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

SECONDS = 0.03

Make = Callable[..., Any]
Row = dict[str, Any]


def least_microseconds(work: Callable[[], object]) -> float:
    work()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(min(times) * 1e6, 2)


def answer_rows(
    families: Mapping[str, Make],
    log_prob: Callable[[Make, list[Any], Any], Any],
    measure: Callable[[Make, list[Any], Row], float],
) -> None:
    """Times only what the peer has, and what gives the reference's log densities. Arrays are NumPy's, in float32."""
    cases: dict[str, Row] = {}
    for file in sorted(Path("tests/catalogue/reference").glob("*.json")):
        for case in json.loads(file.read_text()):
            cases.setdefault(case["name"], case)
    for row in json.load(sys.stdin):
        result: Row = {}
        if make := families.get(row["name"]):
            case = cases[row["name"]]
            one = [np.asarray(value, np.float32) for value in case["parameters"]]
            expected = np.asarray(case["log_prob"], float)
            central = np.argmin(np.abs(expected + 2))  # no tail, where peers lose digits in float32
            try:
                found = float(log_prob(make, one, np.asarray(case["points"][central], np.float32)))
                if not np.isclose(found, expected[central], 1e-2, 1e-2):
                    raise ValueError(f"its log density is {found}, not {expected[central]}")
                result["us"] = measure(make, [np.repeat(value[None], row["batch"], 0) for value in one], row)
            except Exception as error:
                result["error"] = " ".join(str(error).split())[:200]
        print(json.dumps(result), flush=True)
