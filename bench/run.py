"""Times Credence and its peers on the same training workloads, and prints one JSON line for each.

A ratio is the peer's time per step over ours, so above 1 Credence is the faster. The exit status is 1 if Credence or a
peer failed, or a peer computed something else; a missed target only shows as "met": false.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from launch import Result, failure, positive, progress
from suite import OURS, Job, Setup, best_of_each, measure
from workloads import FULL_BATCH, TARGETS, TUNED, WORKLOADS, Sizes, training_case

PEER_FIELDS = ("compile_s", "setting", "version", "peak_memory_mb")


def time_ours(command: list[str]) -> Result:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        return {"error": str(error)}
    return {"error": failure(done.returncode, done.stderr)} if done.returncode else dict(json.loads(done.stdout))


def time_peers(suite: str, case: str, setup: Setup) -> dict[str, Result]:
    """Each peer's best line, or its error. Our own side is there only if it failed."""
    lines = list(measure(Job(suite, (case,)), setup))
    timed = best_of_each(line for line in lines if "error" not in line and line["side"] != OURS)
    differing = [line | {"error": "it computed something else"} for line in lines if not line.get("agrees", True)]
    return timed | {line["side"]: {"error": line["error"]} for line in lines + differing if "error" in line}


def beside_peers(line: Result, name: str, sizes: Sizes, setup: Setup) -> Result:
    dtype = WORKLOADS[name].dtype
    case = training_case(name, dtype, sizes, "fit")
    peers = {
        peer: run
        if "error" in run
        else {"us_per_step": round(1e6 * run["seconds"], 2)} | {key: run[key] for key in PEER_FIELDS}
        for peer, run in time_peers("train", case, setup).items()
    }
    for peer, run in time_peers("predict", f"{name}:{sizes.size} {dtype} 1000x100 direct", setup).items():
        found = run if "error" in run else {"predict_us": round(1e6 * run["seconds"], 1)}
        peers[peer] = peers.get(peer, {}) | found

    def ratios_of(key: str) -> dict[str, float]:
        return {peer: round(run[key] / line[key], 3) for peer, run in peers.items() if key in run}

    ratios = ratios_of("us_per_step")
    found = {"peers": peers, "ratios": ratios, "predict_ratios": ratios_of("predict_us")}
    found["fastest_peer"] = min(ratios, key=ratios.__getitem__, default=None)
    if case in TARGETS:
        # Without every rival's time there is no verdict.
        met = min(ratios.values()) >= TARGETS[case] if ratios and set(ratios) == set(peers) else None
        found |= {"target": TARGETS[case], "met": met}
    return line | found


def sizes_for(name: str, overrides: dict[str, int]) -> Sizes:
    if name in FULL_BATCH and "batch" in overrides:
        progress(f"{name}: always full batch, so --batch is ignored")
    rows, batch, size = WORKLOADS[name].usual._replace(**overrides)
    return Sizes(rows, rows if name in FULL_BATCH else min(batch, rows), size)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(WORKLOADS)} (default: the first {len(TUNED)})"
    )
    parser.add_argument("--rows", type=positive, metavar="N", help="rows of data")
    parser.add_argument("--batch", type=positive, metavar="B", help="rows in each step")
    parser.add_argument("--size", type=positive, metavar="M", help="inducing points, components or hidden units")
    parser.add_argument("--no-peers", action="store_true", help="time only Credence, and install nothing")
    parser.add_argument("--avx2", action="store_true", help="keep Credence's own kernels from using AVX-512")
    parser.add_argument("--binary", type=Path, default=Setup.build / "bench/steps", help="Credence's timer")
    parser.add_argument("--peers-env", type=Path, default=Setup.peers_env, help="where the peers install")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in WORKLOADS:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(WORKLOADS)}")
    overrides = {key: value for key in Sizes._fields if (value := getattr(arguments, key)) is not None}
    binary = arguments.binary.resolve()
    setup = Setup(binary.parents[1], arguments.peers_env, keeps_programs=False)  # so that compile_s is true

    status = 0
    for name in arguments.names or TUNED:
        sizes = sizes_for(name, overrides)
        flags = [f"--{key}={value}" for key, value in sizes._asdict().items()] + ["--avx2"] * arguments.avx2
        progress(f"{name}: credence")
        line: Result = {"name": name, **sizes._asdict()} | time_ours([str(binary), name, *flags])
        if "error" not in line and not arguments.no_peers:
            line = beside_peers(line, name, sizes, setup)
        print(json.dumps(line), flush=True)
        for who, result in [(OURS, line), *line.get("peers", {}).items()]:
            if "error" in result:
                progress(f"{name}: {who} failed: {result['error']}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
