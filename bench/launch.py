"""What the drivers share: installing the peers, and running a program on a number of cores."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
CORES = sorted(os.sched_getaffinity(0))

Result = dict[str, Any]


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def failure(status: int, messages: str) -> str:
    """Shows a failed process's last messages, and returns the cause in one line."""
    lines = messages.strip().splitlines()
    progress("\n".join(lines[-20:]))
    ending = f"exit status {status}" if status > 0 else f"signal {-status} ({signal.strsignal(-status)})"
    return f"{ending}: {lines[-1].strip()}" if lines else ending


@cache
def install(peer: str, prefix: Path) -> str | None:
    """Makes the peer's environment unless it is current; returns the cause of a failure."""
    requirements, stamp, python = BENCH / f"requirements-{peer}.txt", prefix / "requirements.txt", prefix / "bin/python"
    conda_file = BENCH / f"environment-{peer}.yml"  # without one, a virtual environment of this Python serves
    pins = b"".join(file.read_bytes() for file in (requirements, conda_file) if file.exists())
    if python.exists() and stamp.exists() and stamp.read_bytes() == pins:
        return None
    if conda_file.exists():
        manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if manager is None:
            return f"{conda_file.name} needs micromamba, mamba or conda"
        create = [manager, "env", "create", "--yes", "--prefix", str(prefix), "--file", str(conda_file)]
    elif sys.version_info[:2] == (3, 12):
        create = [sys.executable, "-m", "venv", "--clear", str(prefix)]
    else:
        return f"the peers are pinned for Python 3.12, and this is {sys.version.split()[0]}"
    progress(f"Installing {peer} in {prefix}")
    for command in (
        create,
        [str(python), "-m", "pip", "install", "--quiet", "--no-compile", "--requirement", str(requirements)],
    ):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            return f"installation failed with {failure(done.returncode, done.stdout + done.stderr)}"
    stamp.write_bytes(pins)
    return None


def peer_environment(prefix: Path) -> dict[str, str]:
    """For a program in the environment at `prefix`."""
    # These would hold OpenBLAS back from the best kernels for this CPU, and have Python compile anew at each start.
    dropped = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
    kept = {key: value for key, value in os.environ.items() if key not in dropped}
    return kept | {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": os.pathsep.join(str(BENCH / folder) for folder in (".", "peers", "suites")),
        "CONDA_PREFIX": str(prefix),
        "TF_CPP_MIN_LOG_LEVEL": "3",
    }


@contextmanager
def pinned(threads: int) -> Iterator[dict[str, str]]:
    """Programs that start within it get only that many cores. It gives the variables that size their thread pools."""
    os.sched_setaffinity(0, CORES[:threads])
    try:
        yield {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    finally:
        os.sched_setaffinity(0, CORES)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def thread_count(text: str) -> int:
    if positive(text) > len(CORES):
        raise argparse.ArgumentTypeError(f"must be at most {len(CORES)}, the number of cores, got {text}")
    return int(text)
