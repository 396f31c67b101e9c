"""Runs the regression example on several splits of each table in a folder, and prints one JSON line for each table.

A table is NAME.csv, with the target last, beside NAME_test_splits.csv, which lists one split's test rows on each line.
The exit status is 1 if a run failed; a missed target only shows as "met": false.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean

from launch import BENCH, Result, failure, positive, progress

SUFFIX = "_test_splits.csv"
SPLITS, LAYERS = 5, 2
# The least mean test log-likelihood, with that many splits and layers.
TARGETS = {"concrete": -3.05, "energy": -0.72, "kin8nm": 1.29}


def score(name: str, arguments: argparse.Namespace) -> Result:
    runs = []
    for split in range(arguments.splits):
        progress(f"{name}: split {split}")
        with tempfile.TemporaryDirectory() as out:
            files = {"data": arguments.folder / f"{name}.csv", "splits": arguments.folder / f"{name}{SUFFIX}"}
            flags = files | {"out": out, "split": split, "layers": arguments.layers, "seed": arguments.seed}
            command = [str(arguments.binary), *(f"--{flag}={value}" for flag, value in flags.items())]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                return {"name": name, "error": failure(done.returncode, done.stderr)}
            runs.append(json.loads((Path(out) / "metrics.json").read_text()))
    means = {metric: fmean(run[metric] for run in runs) for metric in runs[0]}
    line: Result = {"name": name} | {metric: float(f"{mean:.4g}") for metric, mean in means.items()}
    if name in TARGETS and (arguments.splits, arguments.layers) == (SPLITS, LAYERS):
        line |= {"target": TARGETS[name], "met": means["test_log_likelihood"] >= TARGETS[name]}
    return line | {"by_split": [round(run["test_log_likelihood"], 3) for run in runs]}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench accuracy", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="of the tables and their splits")
    parser.add_argument("names", nargs="*", metavar="NAME", help="tables in the folder (default: all)")
    parser.add_argument("--splits", type=positive, default=SPLITS, metavar="N", help="use the first N splits")
    parser.add_argument("--layers", type=positive, default=LAYERS, metavar="L", help="GP layers")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of every run")
    parser.add_argument("--binary", type=Path, default=BENCH.parent / "build/examples/regression", help="the example")
    arguments = parser.parse_intermixed_args()
    tables = sorted(path.name.removesuffix(SUFFIX) for path in arguments.folder.glob(f"*{SUFFIX}"))
    if not tables:
        parser.error(f"{arguments.folder} holds no file NAME{SUFFIX}")
    for name in arguments.names:
        if name not in tables:
            parser.error(f"there is no table {name!r}; choose from {', '.join(tables)}")

    status = 0
    for name in arguments.names or tables:
        line = score(name, arguments)
        print(json.dumps(line), flush=True)
        status |= "error" in line
    return status


if __name__ == "__main__":
    sys.exit(main())
