"""Runs clang-tidy on the unity batches of the build that hold the given files.

LibTorch's headers cost far more than our code, so they are parsed once, into a header precompiled by Clang.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PRECOMPILED = BUILD / "clang_tidy.pch"
INCLUDE = re.compile(r'^#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """A file that the build compiles, with its flags rewritten for Clang."""

    file: Path
    flags: tuple[str, ...]
    uses_torch: bool


@cache
def toolchain_flags(compiler: str) -> tuple[str, ...]:
    """Points Clang at the standard library that GCC uses."""

    def ask(option: str) -> str:
        return subprocess.check_output([compiler, option], text=True).strip()

    folder = Path(ask("-print-libgcc-file-name")).parent
    return f"--target={ask('-dumpmachine')}", f"--sysroot={ask('-print-sysroot')}", f"--gcc-install-dir={folder}"


def to_unit(file: str, command: str) -> Unit:
    compiler, *rest = shlex.split(command)
    flags = list(toolchain_flags(compiler))
    words = iter(rest)
    for word in words:
        if word in {"-o", "-c", "-x", "-include"}:
            next(words)
        elif not word.startswith(("-W", "-fsched")):  # warnings are left to the build, and Clang lacks GCC's scheduler
            flags.append(word)
    return Unit(Path(file).resolve(), tuple(flags), uses_torch="cmake_pch" in command)


@cache
def direct_includes(file: Path) -> frozenset[Path]:
    folders = [file.parent, *(ROOT / name for name in ("include", "src", "tests", "examples", "bench", "."))]
    paths = (folder / name for name in INCLUDE.findall(file.read_text()) for folder in folders)
    return frozenset(path.resolve() for path in paths if path.is_file())


def reach(file: Path) -> set[Path]:
    """The file, and the files of this project that it includes at any depth."""
    found: set[Path] = set()
    new = {file}
    while new:
        found |= new
        new = {included for path in new for included in direct_includes(path)} - found
    return found


def choose(units: list[Unit], files: set[Path]) -> list[Unit]:
    """Few units that together reach all the files."""
    reached = {unit: reach(unit.file) for unit in units}
    chosen = []
    while files:
        best = max(units, key=lambda unit: len(reached[unit] & files))
        if not reached[best] & files:
            sys.exit(f"clang-tidy: no target compiles or includes {', '.join(sorted(map(str, files)))}")
        chosen.append(best)
        files = files - reached[best]
    return chosen


def precompile(unit: Unit) -> None:
    command = ["clang-22", "-x", "c++-header", *unit.flags, "-w", "-fpch-instantiate-templates"]
    subprocess.run([*command, unit.file.with_suffix(""), "-o", PRECOMPILED], check=True)


def tidy(unit: Unit) -> bool:
    flags = [*unit.flags, *(["-include-pch", str(PRECOMPILED)] if unit.uses_torch else [])]
    command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(unit.file), "--", *flags]
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def main() -> int:
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    units = [to_unit(entry["file"], entry["command"]) for entry in entries]
    chosen = choose(units, {Path(name).resolve() for name in sys.argv[1:]})
    if any(unit.uses_torch for unit in chosen):
        precompile(next(unit for unit in units if unit.file.match("credence_precompiled.dir/cmake_pch.hxx.cxx")))
    jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(tidy, chosen))
    PRECOMPILED.unlink(missing_ok=True)
    print(f"clang-tidy: {sum(passed)} of {len(passed)} batches pass")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
