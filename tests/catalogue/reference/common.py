"""What the scripts that write reference values share. Each runs on its own, with SciPy, mpmath and PyTorch.

A case has "name", "parameters", "points" and "log_prob", and whichever of these the family has: "log_cdf" and
"log_survival" at the points, "quantile" at "levels", "mean", "variance", "covariance", "mode" and "entropy".
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

LEVELS = [1e-12, 0.03, 0.5, 0.8, 1 - 2.0**-30]

Case = dict[str, Any]


def from_scipy(name: str, parameters: list[Any], law: Any, points: list[float], **replaced: Any) -> Case:
    """A SciPy distribution of single numbers. A keyword adds or replaces a value, and None removes one."""
    log_prob = law.logpmf if hasattr(law.dist, "pmf") else law.logpdf
    case = {"name": name, "parameters": parameters, "points": points, "log_prob": log_prob(points)}
    case |= {"log_cdf": law.logcdf(points), "log_survival": law.logsf(points)}
    case |= {"levels": LEVELS, "quantile": law.ppf(LEVELS)}
    case |= {"mean": law.mean(), "variance": law.var(), "entropy": law.entropy()}
    return {key: value for key, value in (case | replaced).items() if value is not None}


def confirmed(case: Case, make_peer: Any, tolerance: float = 1e-9) -> Case:
    """Checks the case's finite log densities against the torch.distributions member made from its parameters."""
    peer = make_peer(*(torch.tensor(np.asarray(value), dtype=torch.float64) for value in case["parameters"]))
    expected = np.asarray(case["log_prob"], float)
    inside = np.isfinite(expected)
    found = peer.log_prob(torch.tensor(np.asarray(case["points"], float)[inside]))
    np.testing.assert_allclose(found.numpy(), expected[inside], tolerance, tolerance, err_msg=case["name"])
    return case


def encode(value: Any) -> Any:
    """JSON has no infinities or NaN, so those are strings."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) or np.ndim(value) > 0:
        return [encode(element) for element in value]
    return float(value) if np.isfinite(float(value)) else str(float(value))


def write(script: str, cases: Iterable[Case]) -> None:
    """Writes the JSON file beside the script."""
    lines = [json.dumps({key: encode(value) for key, value in case.items()}) for case in cases]
    Path(script).with_suffix(".json").write_text("[\n" + ",\n".join(lines) + "\n]\n")
