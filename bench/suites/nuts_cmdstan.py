"""CmdStan's NUTS, with a process for each chain and as many at once as there are cores."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from mcmc_peer import Array, Job, Run, measure

PREFIX = Path(sys.prefix)
CMDSTAN = PREFIX / "bin/cmdstan"
CACHE = PREFIX / "stan-programs"
COUNTS = {"tadpoles": ("density", "surv"), "logistic": ("y",)}


def compiled(case: str) -> Path:
    """The program, optimised for this processor. CmdStan's own main object is not, so it is compiled again too."""
    source = (Path(__file__).parent / "stan" / f"{case}.stan").read_bytes()
    program = CACHE / f"{case}_{hashlib.sha256(source).hexdigest()[:8]}"
    if program.exists():
        return program
    CACHE.mkdir(exist_ok=True)
    program.with_suffix(".stan").write_bytes(source)
    if not (CACHE / "main.cpp").exists():
        shutil.copy(CMDSTAN / "src/cmdstan/main.cpp", CACHE)
    settings = {
        "CXX": next(PREFIX.glob("bin/*-g++")),
        "CMDSTAN_MAIN": CACHE / "main.cpp",
        "CXXFLAGS_OPTIM": "-march=native -w",
        "STANCFLAGS": "--O1",
        "STAN_NO_RANGE_CHECKS": "true",
        "TBB_INC": PREFIX / "include",
        "TBB_LIB": PREFIX / "lib",
    }
    command = ["make", "--silent", *(f"{name}={value}" for name, value in settings.items()), str(program)]
    subprocess.run(command, cwd=CMDSTAN, stdout=sys.stderr, check=True)
    return program


def write_data(job: Job, path: Path) -> None:
    counts = COUNTS.get(job.case, ())
    data = {name: (x.astype(int) if name in counts else x).tolist() for name, x in job.data.items()}
    sizes = dict(zip("NK", next(iter(job.data.values())).shape, strict=False))
    path.write_text(json.dumps(data | sizes))


def read_draws(files: list[Path]) -> dict[str, Array]:
    tables = [pd.read_csv(file, comment="#") for file in files]
    names = {column.partition(".")[0] for column in tables[0] if not column.endswith("__")}
    return {name: np.stack([table.filter(regex=rf"^{name}(\.|$)") for table in tables]) for name in names}


def prepare(job: Job) -> Run:
    program, folder = compiled(job.case), Path(sys.argv[1])
    write_data(job, folder / "data.json")
    files = [folder / f"chain_{chain}.csv" for chain in range(job.chains)]
    sample = f"sample num_warmup={job.warmup} num_samples={job.draws} algorithm=hmc"
    sample += " metric=dense_e" if job.dense else " metric=diag_e"

    def run(seed: int) -> tuple[float, dict[str, Array]]:
        def run_chain(chain: int) -> None:
            command = [str(program), f"id={chain + 1}", "random", f"seed={seed + 1}", *sample.split()]
            command += ["data", f"file={folder / 'data.json'}", "output", f"file={files[chain]}", "refresh=0"]
            subprocess.run(command, capture_output=True, check=True)

        start = time.perf_counter()
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(run_chain, range(job.chains)))
        return time.perf_counter() - start, read_draws(files)

    return run


if __name__ == "__main__":
    measure(prepare)
