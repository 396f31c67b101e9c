"""Times Credence and its peers on the same training workloads, and prints one JSON line for each.

A ratio is the peer's time per step over ours, so above 1 Credence is the faster. The exit status is 1
if Credence or a peer failed; a missed target only shows as "met": false.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from workloads import DEFAULTS, FULL_BATCH, TARGETS, Sizes

BENCH = Path(__file__).resolve().parent
# Each has peers/NAME_peer.py.
PEERS = {
    "jax": ("motor", "spiral", "dgp", "vae"),
    "gpflux": ("motor", "dgp"),
    "gpytorch": ("dgp",),
    "zuko": ("flow",),
}
# A peer installs requirements-NAME.txt under its own name, unless it is given another here.
ENVIRONMENTS = {"gpytorch": "torch", "zuko": "torch"}

Result = dict[str, Any]


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def failure(status: int, messages: str) -> str:
    """Shows a failed process's last messages, and returns the cause in one line."""
    lines = messages.strip().splitlines()
    progress("\n".join(lines[-20:]))
    ending = f"exit status {status}" if status > 0 else f"signal {-status} ({signal.strsignal(-status)})"
    return f"{ending}: {lines[-1].strip()}" if lines else ending


def measure(command: list[str], environment: dict[str, str] | None = None) -> Result:
    """Runs a timing program; returns its JSON line with its peak memory, or {"error": cause}."""
    # Files, not pipes: nothing would drain a pipe during wait4.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        try:
            child = subprocess.Popen(command, stdout=out, stderr=err, env=environment)
        except OSError as error:
            return {"error": str(error)}
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        output, messages = out.read().decode(errors="replace"), err.read().decode(errors="replace")
    if child.returncode != 0:
        return {"error": failure(child.returncode, messages)}
    last_line = output.strip().rpartition("\n")[2]
    try:
        result: Result = json.loads(last_line)
        timed = result["us_per_step"] > 0
    except (ValueError, KeyError, TypeError):
        timed = False
    if not timed:
        return {"error": f"expected a JSON line with a positive us_per_step, got {last_line!r}"}
    unit = 1 if sys.platform == "darwin" else 1024  # of ru_maxrss, in bytes
    # A program that goes on to other work reports its own peak, as it was when training ended.
    return result | {"peak_memory_mb": result.get("peak_memory_mb", round(usage.ru_maxrss * unit / 2**20, 1))}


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


def as_flags(sizes: dict[str, int]) -> list[str]:
    return [word for name, value in sizes.items() for word in (f"--{name}", str(value))]


def measure_peer(peer: str, name: str, sizes: Sizes, peers_env: Path) -> Result:
    prefix = peers_env.resolve() / ENVIRONMENTS.get(peer, peer)
    if cause := install(prefix.name, prefix):
        return {"error": cause}
    progress(f"{name}: {peer}")
    # These would hold OpenBLAS back from the best kernels for this CPU.
    environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    command = [str(prefix / "bin/python"), str(BENCH / f"peers/{peer}_peer.py"), name, *as_flags(asdict(sizes))]
    return measure(command, environment | {"PYTHONPATH": str(BENCH)})


def benchmark(name: str, overrides: dict[str, int], binary: Path, extra: list[str], peers_env: Path | None) -> Result:
    if name in FULL_BATCH and "batch" in overrides:
        progress(f"{name}: always full batch, so --batch is ignored")
        overrides = {key: value for key, value in overrides.items() if key != "batch"}
    wanted = asdict(DEFAULTS[name]) | overrides
    batch = wanted["rows"] if name in FULL_BATCH else min(wanted["batch"], wanted["rows"])
    sizes = Sizes(wanted["rows"], batch, wanted["size"])

    progress(f"{name}: credence")
    line = {"name": name} | asdict(sizes) | measure([str(binary.resolve()), name, *as_flags(asdict(sizes)), *extra])
    if "error" in line or peers_env is None:
        return line

    peers = {peer: measure_peer(peer, name, sizes, peers_env) for peer, names in PEERS.items() if name in names}
    ratios = {peer: run["us_per_step"] / line["us_per_step"] for peer, run in peers.items() if "error" not in run}
    line["peers"] = peers
    line["ratios"] = {peer: round(ratio, 3) for peer, ratio in ratios.items()}
    line["predict_ratios"] = {
        peer: round(run["predict_us"] / line["predict_us"], 3) for peer, run in peers.items() if "predict_us" in run
    }
    line["fastest_peer"] = min(ratios, key=ratios.__getitem__, default=None)
    if name in TARGETS and sizes == DEFAULTS[name]:
        rival, line["target"] = TARGETS[name]
        rivals = list(peers) if rival is None else [rival]
        # Without every rival's time there is no verdict.
        line["met"] = all(ratios[peer] >= line["target"] for peer in rivals) if set(rivals) <= set(ratios) else None
    return line


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"must be a positive integer, got {text!r}")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(DEFAULTS)} (default: all)")
    parser.add_argument("--rows", type=positive, metavar="N", help="rows of data")
    parser.add_argument("--batch", type=positive, metavar="B", help="rows in each step")
    parser.add_argument("--size", type=positive, metavar="M", help="inducing points, components or hidden units")
    parser.add_argument("--no-peers", action="store_true", help="time only Credence, and install nothing")
    parser.add_argument("--avx2", action="store_true", help="keep Credence's own kernels from using AVX-512")
    parser.add_argument("--binary", type=Path, default=BENCH.parent / "build/bench/steps", help="Credence's timer")
    parser.add_argument("--peers-env", type=Path, default=BENCH.parent / ".peers", help="where the peers install")
    arguments = parser.parse_intermixed_args()
    for name in arguments.names:
        if name not in DEFAULTS:
            parser.error(f"there is no workload {name!r}; choose from {', '.join(DEFAULTS)}")
    overrides = {key: value for key in ("rows", "batch", "size") if (value := getattr(arguments, key)) is not None}

    status = 0
    for name in arguments.names or DEFAULTS:
        extra = ["--avx2"] if arguments.avx2 else []
        line = benchmark(name, overrides, arguments.binary, extra, None if arguments.no_peers else arguments.peers_env)
        print(json.dumps(line), flush=True)
        for who, result in ({"credence": line} | line.get("peers", {})).items():
            if "error" in result:
                progress(f"{name}: {who} failed: {result['error']}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
