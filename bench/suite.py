"""Runs suites/NAME.cpp and then each peer suites/NAME_PEER.py on the same data, and prints a JSON line for each case.

A ratio is the peer's time over ours. The exit status is 1 if a program failed or a peer computed something else.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from launch import BENCH, CORES, Result, install, peer_environment, pinned, progress, thread_count
from workloads import TARGETS, WAYS, WORKLOADS, usual_case

OURS = "credence"
SUITES = sorted(path.stem for path in BENCH.glob("suites/*.cpp"))
# A peer installs requirements-inference.txt, unless another is named here.
ENVIRONMENTS = {"jax": "jax", "gpflux": "gpflux", "tfp": "gpflux", "gpytorch": "torch", "zuko": "torch"}
# The cases that a peer can do, if not all. It is not started without one, since some take long to load.
ABILITIES = {
    "train_jax": r".* (fit|compiled)",
    "train_gpflux": r"(motor|dgp) float64 .* (fit|compiled)",
    "train_gpytorch": r"dgp float64 .* (fit|compiled)",
    "train_zuko": r"flow .* (fit|compiled)",
    "train_tfp": r"(spiral|vae) .* (fit|compiled)",
    "predict_jax": r".* (direct|distribution)",
    "nuts_tfp": r"eight_schools",
    "kalman_tfp": r".*_seasonal_(144|1000_series)",
}


@dataclass(frozen=True)
class Job:
    suite: str
    words: tuple[str, ...] = ()
    threads: int = len(CORES)
    peers: tuple[str, ...] | None = None  # by default all


@dataclass(frozen=True)
class Setup:
    build: Path = BENCH.parent / "build"
    peers_env: Path | None = BENCH.parent / ".peers"  # None to time only Credence
    keeps_programs: bool = True  # whether JAX keeps what it has compiled, for later runs
    is_brief: bool = False  # see suite_peer.is_brief
    device: str = "cpu"  # with any other, the peers are those of this Python


def lines_of(side: str, command: list[str], environment: dict[str, str], threads: int) -> Iterator[Result]:
    """A program's measurements as they come, and then {"error": cause} if it failed."""
    try:
        with pinned(threads) as pools:
            child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment | pools)
    except OSError as error:
        yield {"side": side, "error": str(error)}
        return
    with child:
        for line in child.stdout or ():
            if line.startswith('{"case"'):
                yield {"side": side} | json.loads(re.sub(r": -?(nan|inf)\b", ": NaN", line))
    if child.returncode != 0:
        yield {"side": side, "error": f"exit status {child.returncode}"}


def peer_lines(script: Path, arguments: list[str], job: Job, setup: Setup, peers_env: Path) -> Iterator[Result]:
    peer = script.stem.removeprefix(f"{job.suite}_")
    is_pinned = setup.device == "cpu"
    prefix = peers_env.resolve() / ENVIRONMENTS.get(peer, "inference") if is_pinned else Path(sys.prefix)
    if is_pinned and (cause := install(prefix.name, prefix)):
        yield {"side": peer, "error": cause}
        return
    progress(script.stem)
    environment = peer_environment(prefix) | ({"CREDENCE_BENCH_BRIEF": "1"} if setup.is_brief else {})
    if not is_pinned:
        # LibTorch multiplies float32 matrices in full precision, and JAX on a GPU does so only if asked.
        environment |= {"CREDENCE_BENCH_DEVICE": setup.device, "JAX_DEFAULT_MATMUL_PRECISION": "highest"}
    elif setup.keeps_programs:
        # XLA shares out the work as it compiles, so a program suits only one number of threads.
        environment["JAX_COMPILATION_CACHE_DIR"] = str(prefix / f"jax-programs-{job.threads}")
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
    yield from lines_of(peer, [str(prefix / "bin/python"), str(script), *arguments], environment, job.threads)


def judged(line: Result, ours: Result) -> Result:
    """A peer's line, with whether it computed what we did, if it has a check."""
    gaps = [abs(line[key] - ours[key]) for key in ("check", "second_check") if key in line and key in ours]
    return line | ({"agrees": all(gap <= ours["tolerance"] for gap in gaps)} if gaps else {})


def measure(job: Job, setup: Setup) -> Iterator[Result]:
    """Our line for each case, and then the peers' lines. One with an "error" stands for a program that failed."""
    ours: dict[str, Result] = {}
    with tempfile.TemporaryDirectory() as folder:
        command = [str(setup.build / "bench" / job.suite), folder, *job.words]
        for line in lines_of(OURS, command, os.environ | {"CREDENCE_BENCH_DEVICE": setup.device}, job.threads):
            if "error" in line:
                yield line
            elif line["side"] == OURS:
                ours[line["case"]] = line | {"target": TARGETS.get(line["case"], line["target"])}
                yield ours[line["case"]]
            else:
                yield judged(line, ours[line["case"]])
        for script in sorted(BENCH.glob(f"suites/{job.suite}_*.py")):
            cases = [case for case in ours if re.fullmatch(ABILITIES.get(script.stem, ".*"), case)]
            is_wanted = job.peers is None or script.stem.removeprefix(f"{job.suite}_") in job.peers
            if setup.peers_env is not None and cases and is_wanted:
                for line in peer_lines(script, [folder, *cases], job, setup, setup.peers_env):
                    yield line if "error" in line else judged(line, ours[line["case"]])


def best_of_each(lines: Iterable[Result], figure: str = "seconds") -> dict[str, Result]:
    """Each side's setting with the least of that figure."""
    return {line["side"]: line for line in sorted(lines, key=lambda line: -line[figure])}


def compare(ours: Result, others: list[Result]) -> Result:
    """Our line for a case, beside the peers' lines for it."""
    line = {key: ours[key] for key in ("case", "seconds", "check")}
    if not others:
        return line
    line["peers"] = {peer: run["seconds"] for peer, run in sorted(best_of_each(others).items())}
    ratio = min(line["peers"].values()) / ours["seconds"]
    differing = {run["side"]: run["check"] for run in others if not run.get("agrees", True)}
    verdict = {"ratio": round(ratio, 3), "target": ours["target"], "met": ratio >= ours["target"]}
    return line | verdict | ({"differing_checks": differing} if differing else {})


def training_cases(words: list[str]) -> list[str]:
    """The words that are whole cases, and the usual cases that hold any other."""
    whole = [word for word in words if len(word.split()) == 4]
    usual = [usual_case(name, way) for name in WORKLOADS for way in WAYS]
    return [case for case in usual if case not in whole and any(word in case for word in words or [""])] + whole


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-peers", action="store_true", help="time only Credence, and install nothing")
    parser.add_argument("--build", type=Path, default=Setup.build, help="Credence's build folder")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("name", choices=SUITES)
    parser.add_argument("words", nargs="*", metavar="WORD", help="run only the cases whose names hold one of these")
    parser.add_argument("--threads", type=thread_count, default=len(CORES), help="cores for each side (default: all)")
    parser.add_argument("--peer", action="append", help="run only this peer; may be repeated")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu", help="for train and predict")
    add_options(parser)
    arguments = parser.parse_intermixed_args()
    if arguments.device != "cpu" and arguments.name not in ("train", "predict"):
        parser.error(f"--device is {arguments.device}, but {arguments.name} runs only on the CPU")

    words = training_cases(arguments.words) if arguments.name == "train" else arguments.words
    job = Job(arguments.name, tuple(words), arguments.threads, arguments.peer and tuple(arguments.peer))
    setup = Setup(arguments.build, None if arguments.no_peers else Setup.peers_env, device=arguments.device)
    lines = list(measure(job, setup))
    if not lines:
        parser.error(f"no case of {arguments.name} holds any of {arguments.words}")
    failures = [line for line in lines if "error" in line]
    timed = [line for line in lines if "error" not in line]
    rows = [
        compare(ours, [line for line in timed if line["case"] == ours["case"] and line is not ours])
        for ours in timed
        if ours["side"] == OURS
    ]
    for row in rows:
        print(json.dumps(row))
    if ratios := [row["ratio"] for row in rows if "ratio" in row]:
        progress(f"geometric mean {statistics.geometric_mean(max(ratio, 0.01) for ratio in ratios):.2f}")
    for line in failures:
        progress(f"{line['side']} failed: {line['error']}")
    return int(bool(failures) or any("differing_checks" in row for row in rows))


if __name__ == "__main__":
    sys.exit(main())
