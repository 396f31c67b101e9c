"""Checks that each of the given public headers compiles alone.

LibTorch's headers cost seconds each. So the headers that many others include are precompiled, and each header is parsed
after one that it includes itself, at any depth: that cannot hide a missing include.
"""

import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from tidy import BUILD, INCLUDE, ROOT, direct_includes, reach, to_unit

FEWEST_USERS = 5  # of a precompiled header that pays for itself


@cache
def weight(header: Path) -> tuple[int, int]:
    """Orders headers by their cost. A header weighs more than any that it includes."""
    files = reach(header)
    names = {name for file in files for name in INCLUDE.findall(file.read_text())}
    return sum(name.startswith(("ATen/", "torch/")) for name in names), len(files)


class Parser:
    def __init__(self, folder: Path) -> None:
        entries = json.loads((BUILD / "compile_commands.json").read_text())
        entry = next(entry for entry in entries if "/credence.dir/Unity/" in entry["file"])
        self.flags = [flag for flag in to_unit(entry["file"], entry["command"]).flags if flag != f"-I{ROOT / 'src'}"]
        self.folder = folder
        self.precompiled: dict[Path, Path] = {}

    def parse(self, header: Path, *options: str | Path) -> bool:
        usable = reach(header) & self.precompiled.keys()
        base = ["-include-pch", str(self.precompiled[max(usable, key=weight)])] if usable else []
        source = self.folder / "_".join(header.relative_to(ROOT).parts)
        if not source.exists():  # Clang refuses a precompiled header whose source was touched
            source.write_text(f'#include "{header}"\n')
        command = ["clang-22", "-x", "c++-header", *self.flags, "-w", *base, str(source), *map(str, options)]
        return subprocess.run(command, check=False).returncode == 0

    def precompile(self, header: Path) -> None:
        output = self.folder / f"{len(self.precompiled)}.pch"
        if self.parse(header, "-fpch-instantiate-templates", "-o", output):
            self.precompiled[header] = output


def main() -> int:
    headers = [Path(name).resolve() for name in sys.argv[1:]]
    users = Counter(included for header in headers for included in direct_includes(header))
    with TemporaryDirectory() as folder:
        parser = Parser(Path(folder))
        for header in sorted(users, key=weight):
            if users[header] >= FEWEST_USERS:
                parser.precompile(header)
        jobs = int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or len(os.sched_getaffinity(0)))
        with ThreadPoolExecutor(jobs) as pool:
            passed = list(pool.map(lambda header: parser.parse(header, "-fsyntax-only"), headers))
    print(f"headers: {sum(passed)} of {len(passed)} compile alone")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
