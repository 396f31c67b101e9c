"""Checks that each part includes only its own files and those of the parts above it in docs/architecture.md."""

import re
import sys
from pathlib import Path

from tidy import ROOT, direct_includes

FOLDERS = [ROOT / "include/credence", ROOT / "src", ROOT / "layers"]


def read_ranks() -> dict[str, int]:
    """The row of each part, or single header, in the page's first table."""
    first_section = (ROOT / "docs/architecture.md").read_text().split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", first_section, re.MULTILINE)
    return {name: rank for rank, cell in enumerate(cells) for name in re.findall(r"`(.*?)`", cell)}


def rank_of(file: Path, ranks: dict[str, int]) -> int:
    folder = next(folder for folder in FOLDERS if file.is_relative_to(folder))
    path = file.relative_to(ROOT if folder.name == "layers" else folder)
    if len(path.parts) == 1:  # credence.h
        return len(ranks)
    for name in (path.as_posix(), path.parts[0]):
        if name in ranks:
            return ranks[name]
    sys.exit(f"layering: docs/architecture.md has no row for {path.parts[0]}")


def main() -> int:
    ranks = read_ranks()
    files = sorted(file for folder in FOLDERS for file in folder.rglob("*") if file.suffix in {".h", ".cpp"})
    faults = [
        f"{file.relative_to(ROOT)} includes {included.relative_to(ROOT)}, which comes later in docs/architecture.md"
        for file in files
        for included in sorted(direct_includes(file))
        if rank_of(included, ranks) > rank_of(file, ranks)
    ]
    print("\n".join([*faults, f"layering: {len(faults)} includes point the wrong way"]))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
