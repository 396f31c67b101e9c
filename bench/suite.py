"""Runs suites/NAME.cpp and then each peer suites/NAME_PEER.py on the same data, and prints a JSON line for each case.

A ratio is the peer's time over ours. The exit status is 1 if a program failed or a peer computed something else.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from run import BENCH, Result, install, progress


def lines_of(command: list[str], environment: dict[str, str] | None = None) -> list[Result]:
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=environment, check=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith('{"case"')]


def compare(ours: Result, peers: dict[str, list[Result]]) -> Result:
    runs = [(peer, run) for peer, lines in peers.items() for run in lines if run["case"] == ours["case"]]
    line = {key: ours[key] for key in ("case", "seconds", "check")}
    if not runs:
        return line
    line["peers"] = {peer: min(run["seconds"] for name, run in runs if name == peer) for peer, _ in runs}
    ratio = min(line["peers"].values()) / ours["seconds"]
    differing = {peer: run["check"] for peer, run in runs if not abs(run["check"] - ours["check"]) <= ours["tolerance"]}
    verdict = {"ratio": round(ratio, 2), "target": ours["target"], "met": ratio >= ours["target"]}
    return line | verdict | ({"differing_checks": differing} if differing else {})


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("name", choices=sorted(path.stem for path in BENCH.glob("suites/*.cpp")))
    parser.add_argument("words", nargs="*", metavar="WORD", help="run only the cases whose names hold one of these")
    parser.add_argument("--no-peers", action="store_true", help="time only Credence, and install nothing")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build", help="Credence's build folder")
    arguments = parser.parse_intermixed_args()

    prefix = BENCH.parent / ".peers/inference"
    scripts = [] if arguments.no_peers else sorted(BENCH.glob(f"suites/{arguments.name}_*.py"))
    if scripts and (cause := install(prefix.name, prefix)):
        raise SystemExit(cause)
    path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PYTHONPATH": str(BENCH), "PATH": path, "CONDA_PREFIX": str(prefix)}
    peers = {}
    with tempfile.TemporaryDirectory() as folder:
        ours = lines_of([str(arguments.build / "bench" / arguments.name), folder, *arguments.words])
        if not ours:
            parser.error(f"no case of {arguments.name} holds any of {arguments.words}")
        for script in scripts:
            progress(script.stem)
            command = [str(prefix / "bin/python"), str(script), folder, *(line["case"] for line in ours)]
            peers[script.stem.removeprefix(f"{arguments.name}_")] = lines_of(command, environment)

    lines = [compare(line, peers) for line in ours]
    for line in lines:
        print(json.dumps(line))
    if ratios := [line["ratio"] for line in lines if "ratio" in line]:
        progress(f"geometric mean {statistics.geometric_mean(max(ratio, 0.01) for ratio in ratios):.2f}")
    return int(any("differing_checks" in line for line in lines))


if __name__ == "__main__":
    sys.exit(main())
