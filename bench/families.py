"""Times every distribution beside torch.distributions and jitted JAX (NumPyro).

Prints a JSON line for each family, operation and size, and then a summary. A ratio is the peer's time over ours: plain
calls against torch.distributions, and compiled ones against JAX.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from launch import BENCH, Result, install, positive, progress

PEERS = {"torch": "plain_us", "jax": "compiled_us"}  # each with the time of ours that it is set against
LEAST_PLAIN_RATIO, LEAST_COMPILED_MEAN = 1.0, 2.0


def json_lines(command: list[str], given: list[Result]) -> list[Result]:
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")} | {"PYTHONPATH": str(BENCH)}
    output = subprocess.check_output(command, input=json.dumps(given), text=True, cwd=BENCH.parent, env=environment)
    return [json.loads(line) for line in output.splitlines()]


def summarise(rows: list[Result], peer: str) -> Result:
    ratios = {f"{r['name']} {r['operation']} {r['elements']}": r["ratios"][peer] for r in rows if peer in r["ratios"]}
    return {
        "rows": len(ratios),
        "geometric_mean": round(statistics.geometric_mean(ratios.values()), 2) if ratios else None,
        "slower": {name: ratio for name, ratio in ratios.items() if ratio < 1},
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench families", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAMILY", help="default: all")
    parser.add_argument("--elements", type=positive, nargs="+", default=[100, 1_000_000], metavar="N")
    parser.add_argument("--no-peers", action="store_true", help="time only Credence, and install nothing")
    parser.add_argument("--binary", type=Path, default=BENCH.parent / "build/bench/families")
    parser.add_argument("--peers-env", type=Path, default=BENCH.parent / ".peers")
    arguments = parser.parse_args()

    progress("families: credence")
    rows = json_lines([str(arguments.binary), *arguments.names, "--elements", *map(str, arguments.elements)], [])
    if not rows:
        parser.error(f"there is no family among {arguments.names}")
    for row in rows:
        row["ratios"] = {}
    for peer, ours in ({} if arguments.no_peers else PEERS).items():
        if cause := install(peer, arguments.peers_env / peer):
            sys.exit(f"{peer}: {cause}")
        progress(f"families: {peer}")
        command = [str(arguments.peers_env / peer / "bin/python"), str(BENCH / f"peers/{peer}_families.py")]
        for row, result in zip(rows, json_lines(command, rows), strict=True):
            row |= {f"{peer}_{key}": value for key, value in result.items()}
            if "us" in result:
                row["ratios"][peer] = round(result["us"] / row[ours], 2)
    for row in rows:
        print(json.dumps(row))
    if not arguments.no_peers:
        plain, compiled = summarise(rows, "torch"), summarise(rows, "jax")
        plain["met"] = all(row["ratios"].get("torch", 1) >= LEAST_PLAIN_RATIO for row in rows)
        compiled["met"] = (compiled["geometric_mean"] or 0) >= LEAST_COMPILED_MEAN
        print(json.dumps({"name": "families", "plain_against_torch": plain, "compiled_against_jax": compiled}))


if __name__ == "__main__":
    main()
