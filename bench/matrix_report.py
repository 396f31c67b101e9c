"""Turns the matrix's measurements into Markdown: its tables, its geometric mean, and the rows that miss a target."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from launch import Result
from matrix_plan import ALGORITHMS, PARTS
from suite import OURS, best_of_each
from workloads import TARGETS, WAYS, WORKLOADS

NAMES = {
    "blackjax": "BlackJAX",
    "cmdstan": "CmdStan",
    "gpflux": "GPflux",
    "gpytorch": "GPyTorch",
    "jax": "JAX",
    "libtorch": "LibTorch",
    "libtorch_durable": "LibTorch with fsync and rename",
    "numpy": "NumPy",
    "numpyro": "NumPyro",
    "pyabc": "pyABC",
    "scipy": "JAX or SciPy",
    "sklearn": "scikit-learn",
    "tfp": "TFP",
    "zuko": "Zuko",
}


def figure_of(part: str) -> str:
    return "peak_memory_mb" if part == "memory" else "seconds"


@dataclass
class Row:
    part: str
    threads: int
    case: str
    ours: Result
    peers: dict[str, Result]  # each one's best setting
    differing: list[str]

    @property
    def figure(self) -> str:
        return figure_of(self.part)

    @property
    def best_peer(self) -> str:
        return min(self.peers, key=lambda peer: self.peers[peer][self.figure])

    @property
    def ratio(self) -> float:
        return float(self.peers[self.best_peer][self.figure] / self.ours[self.figure])

    @property
    def target(self) -> float:
        """Rows without one of their own must not lose, and make up the mean."""
        has_own = (
            self.part in ("nuts", "kalman", "sts", "startup")
            or (self.part == "train" and self.case in TARGETS and self.threads > 1)
            or (self.part == "vi" and self.case.startswith("faithful"))
        )
        return float(self.ours["target"]) if has_own else 1

    @property
    def is_in_mean(self) -> bool:
        return self.part not in ("startup", "memory") and not self.case.endswith((" loop", " eager", " exported"))

    def marked(self) -> str:
        """The ratio, in bold if it misses the target. Rounding never hides a miss."""
        text = f"{self.ratio:.{2 if self.ratio < 1.5 else 1 if self.ratio < 10 else 0}f}"
        if self.ratio >= self.target:
            return text
        return f"**{text if float(text) < self.target else f'{self.target - 0.01:.2f}'}**"


def rows_of(lines: Iterable[Result]) -> list[Row]:
    """For each case that has a peer, each side's latest run. An example's run also gives a row of memory."""
    cases: dict[tuple[str, int, str], dict[str, list[Result]]] = defaultdict(dict)
    for line in lines:
        for part in (line["part"], "memory") if line["part"] == "startup" else (line["part"],):
            sides = cases[part, line["threads"], line["case"]]
            sides[line["side"]] = [each for each in sides.get(line["side"], []) if each["run"] == line["run"]] + [line]
    rows = []
    for (part, threads, case), sides in cases.items():
        others = [line for side, runs in sides.items() if side != OURS for line in runs]
        differing = sorted({line["side"] for line in others if not line.get("agrees", True)})
        if others:
            rows.append(Row(part, threads, case, sides[OURS][-1], best_of_each(others, figure_of(part)), differing))
    return sorted(rows, key=lambda row: PARTS.index(row.part))


def problems_of(rows: list[Row]) -> list[str]:
    return [
        f"{row.part} on {row.threads} ({row.case}), {peer}: it computed something else"
        for row in rows
        for peer in row.differing
        if row.part != "memory" or "loading_s" not in row.ours
    ]


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def name_of(peer: str) -> str:
    return NAMES.get(peer, peer)


def threads_text(count: int) -> str:
    return "1 thread" if count == 1 else f"{count} threads"


def table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in body]
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *lines]) if lines else ""


def pivot(
    head: Sequence[str],
    rows: Iterable[Row],
    labels: Callable[[Row], tuple[str, ...]],
    column: Callable[[Row], str],
    cell: Callable[[list[Row]], str],
) -> str:
    """A line for each distinct `labels`, in order of appearance, and a cell for the rows of each column."""
    grid: dict[tuple[str, ...], dict[str, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        grid[labels(row)][column(row)].append(row)
    columns = sorted({name for line in grid.values() for name in line})
    body = ([*key, *(cell(line[name]) if name in line else "" for name in columns)] for key, line in grid.items())
    return table([*head, *columns], body)


def model_table(rows: list[Row], head: str, cell: Callable[[list[Row]], str]) -> str:
    """For cases named "MODEL DTYPE SIZES WAY"."""

    def labels(row: Row) -> tuple[str, ...]:
        model, _, sizes, _ = row.case.split()
        return f"`{model}`", sizes.replace("x", ", ")

    def order(row: Row) -> tuple[int, list[int]]:
        model, _, sizes, _ = row.case.split()
        return list(WORKLOADS).index(model.partition(":")[0]), [int(size) for size in sizes.split("x")]

    def column(row: Row) -> str:
        return f"{row.case.split()[1]}, {threads_text(row.threads)}"

    return pivot(["Model", head], sorted(rows, key=order), labels, column, cell)


def training_cell(rows: list[Row]) -> str:
    ways = {row.case.split()[-1]: row for row in rows}
    ratios = " / ".join(ways[way].marked() if way in ways else "-" for way in WAYS)
    return f"{duration(ways['fit'].ours['seconds'])}: {ratios}" if "fit" in ways else ratios


def time_cell(rows: list[Row]) -> str:
    return f"{duration(rows[0].ours['seconds'])}: {rows[0].marked()}"


def cell_with_peer(rows: list[Row]) -> str:
    return f"{time_cell(rows)}, {name_of(rows[0].best_peer)}"


def both_sides(row: Row) -> list[str]:
    show: Callable[[float], str] = (lambda value: f"{value:.0f} MB") if row.part == "memory" else duration
    peer = f"{name_of(row.best_peer)} {show(row.peers[row.best_peer][row.figure])}"
    return [row.case, str(row.threads), show(row.ours[row.figure]), peer, row.marked()]


def all_peers(row: Row) -> list[str]:
    runs = sorted(row.peers.items(), key=lambda item: item[1]["seconds"])
    times = ", ".join(f"{name_of(peer)} {duration(run['seconds'])}" for peer, run in runs)
    return [f"`{row.part}`", row.case, duration(row.ours["seconds"]), times]


def summary(rows: list[Row]) -> str:
    groups = {"Whole matrix, apart from hand-written loops and exported files": [row for row in rows if row.is_in_mean]}
    groups |= {f"`{part}`": [row for row in rows if row.part == part and row.is_in_mean] for part in PARTS}
    groups["Hand-written loops"] = [row for row in rows if row.case.endswith(" loop")]
    groups["The same with `replay(false)`"] = [row for row in rows if row.case.endswith(" eager")]
    groups["Exported files"] = [row for row in rows if row.case.endswith(" exported")]
    groups["Process start to result"] = [row for row in rows if row.part == "startup"]
    groups["Peak memory"] = [row for row in rows if row.part == "memory"]

    def line(title: str, group: list[Row]) -> list[str]:
        ratios = [row.ratio for row in group]
        misses = sum(row.ratio < row.target for row in group)
        return [title, str(len(group)), f"{geometric_mean(ratios):.2f}", f"{min(ratios):.2f}", str(misses)]

    head = ["Part", "Rows", "Geometric mean", "Least", "Misses"]
    return table(head, (line(title, group) for title, group in groups.items() if group))


def report(rows: list[Row], problems: list[str]) -> str:
    def of(*parts: str) -> list[Row]:
        return [row for row in rows if row.part in parts]

    def by_threads(head: list[str], chosen: list[Row], cell: Callable[[list[Row]], str]) -> str:
        def labels(row: Row) -> tuple[str, ...]:
            return (f"`{row.part}`", row.case)[-len(head) :]

        return pivot(head, chosen, labels, lambda row: threads_text(row.threads), cell)

    exported = [row for row in of("predict") if row.case.endswith(" exported")]
    direct = [row for row in of("predict") if row not in exported]
    contested = [
        row
        for row in of("train", "files", "nuts", "kalman")
        if not row.case.endswith(" compiled")
        and (len(row.peers) > 1 + (row.part not in ("train", "files")))
        and row.threads > 1
    ]
    misses = sorted((row for row in rows if row.ratio < row.target), key=lambda row: row.ratio / row.target)
    sides = ["Case", "Threads", "Credence", "Best peer", "Ratio"]
    sections = {
        "Summary": summary(rows),
        "Training: a step of `fit`, and the ratios of `fit` / `compile` / a loop / an eager loop": model_table(
            of("train"), "Rows, batch, size", training_cell
        ),
        "Prediction: a call, and its ratio": model_table(direct, "Rows, draws", time_cell),
        "Exported files, against plain LibTorch": model_table(exported, "Rows, draws", time_cell),
        "Saving and loading, against LibTorch's": by_threads(["Case"], of("files"), time_cell),
        "Algorithms: a call, its ratio and the fastest peer": by_threads(
            ["Suite", "Case"], of(*ALGORITHMS), cell_with_peer
        ),
        "Where more peers ran": table(["Suite", "Case", "Credence", "Peers"], map(all_peers, contested)),
        "Process start to result, less LibTorch's loading": table(sides, map(both_sides, of("startup"))),
        "Peak memory": table(sides, map(both_sides, of("memory"))),
        "Missed targets": table(
            ["Part", *sides, "Target"], ([f"`{row.part}`", *both_sides(row), f"{row.target:g}"] for row in misses)
        ),
        "Failures": "\n".join(f"- {problem}" for problem in problems),
    }
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in sections.items() if text)
