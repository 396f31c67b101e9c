"""Times an example from the start of its process to the end, beside a Python program that does the same work."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from launch import BENCH, Result, failure, install, peer_environment, pinned
from suite import ENVIRONMENTS, OURS, Job, Setup, judged

TARGET = 10


class Example(NamedTuple):
    peer: str  # peers/examples_PEER.py
    metric: str  # the one that the peer prints
    tolerance: float  # wide, since each side has its own start and its own draws


EXAMPLES = {
    "motorcycle": Example("jax", "loss", 0.15),
    "spiral": Example("jax", "loss", 0.15),
    "vae": Example("jax", "test_elbo", 0.5),
    "flow": Example("jax", "test_log_prob", 0.05),
    "faithful": Example("numpyro", "loss", 15),
    "tadpoles": Example("numpyro", "s_mean", 0.05),
    "air_passengers": Example("statsmodels", "level_variance", 5e-5),
}


def run_once(command: list[str], environment: dict[str, str], threads: int) -> Result:
    """Its "seconds", "peak_memory_mb" and "output"."""
    # A file, not a pipe: nothing would drain a pipe during wait4.
    with tempfile.TemporaryFile("w+") as file, pinned(threads) as pools:
        start = time.perf_counter()
        child = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT, env=environment | pools)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        file.seek(0)
        output = file.read()
    if child.returncode != 0:
        raise ChildProcessError(failure(child.returncode, output))
    return {"seconds": seconds, "peak_memory_mb": round(usage.ru_maxrss / 1024, 1), "output": output}


def best_run(command: list[str], environment: dict[str, str], threads: int) -> Result:
    """Of three, or fewer if they take long. The first may have to read its libraries from the disk."""
    runs: list[Result] = []
    while len(runs) < 3 and sum(run["seconds"] for run in runs) < 10:
        runs.append(run_once(command, environment, threads))
    return min(runs, key=lambda run: run["seconds"])


def time_ours(name: str, job: Job, setup: Setup) -> Result:
    loading = best_run([str(setup.build / "bench/libtorch_alone")], dict(os.environ), job.threads)["seconds"]
    with tempfile.TemporaryDirectory() as folder:
        run = best_run(
            [str(setup.build / "examples" / name), "--out", folder],
            os.environ | {"CREDENCE_NO_PLOTS": "1"},
            job.threads,
        )
        check = json.loads(Path(folder, "metrics.json").read_text())[EXAMPLES[name].metric]
    del run["output"]
    figures = {"seconds": max(run["seconds"] - loading, 1e-3), "loading_s": loading, "check": check, "target": TARGET}
    return {"side": OURS, "case": name, "tolerance": EXAMPLES[name].tolerance} | run | figures


def time_peer(name: str, job: Job, peers_env: Path) -> Result:
    peer = EXAMPLES[name].peer
    prefix = peers_env.resolve() / ENVIRONMENTS.get(peer, "inference")
    if cause := install(prefix.name, prefix):
        raise ChildProcessError(cause)
    environment = peer_environment(prefix)
    run = best_run(
        [str(prefix / "bin/python"), str(BENCH / f"peers/examples_{peer}.py"), name], environment, job.threads
    )
    return {"side": peer, "case": name, "check": float(run.pop("output").split()[-1])} | run


def measure(job: Job, setup: Setup) -> Iterator[Result]:
    """As suite.measure, for the examples that the job's words name."""
    for name in job.words:
        side = OURS
        try:
            ours = time_ours(name, job, setup)
            yield ours
            if setup.peers_env is not None:
                side = EXAMPLES[name].peer
                yield judged(time_peer(name, job, setup.peers_env), ours)
        except (OSError, ValueError) as error:
            yield {"side": side, "error": str(error)}
