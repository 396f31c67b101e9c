"""The sizes and speed targets of the models of workloads.h, and the names of the train suite's cases."""

from typing import NamedTuple


class Sizes(NamedTuple):
    rows: int
    batch: int
    size: int  # inducing points, mixture components or hidden units


class Workload(NamedTuple):
    dtype: str
    usual: Sizes
    small: Sizes
    large: Sizes
    tenfold: Sizes  # ten times the large batch
    target: float = 2  # at the usual sizes and dtype, for the fastest peer's time per step over ours


WORKLOADS = {
    "motor": Workload(
        "float64", Sizes(94, 94, 20), Sizes(21, 21, 7), Sizes(1003, 1003, 37), Sizes(10031, 10031, 37), 3
    ),
    "spiral": Workload(
        "float32", Sizes(1000, 128, 64), Sizes(1003, 17, 5), Sizes(20011, 1009, 101), Sizes(200003, 10091, 101)
    ),
    "dgp": Workload(
        "float64", Sizes(8192, 1000, 100), Sizes(2003, 101, 33), Sizes(4001, 701, 131), Sizes(21011, 7001, 131), 4
    ),
    "vae": Workload(
        "float32", Sizes(10000, 128, 256), Sizes(2003, 33, 51), Sizes(5003, 257, 301), Sizes(12899, 2571, 301), 1.3
    ),
    "flow": Workload(
        "float32", Sizes(8192, 256, 64), Sizes(1003, 19, 11), Sizes(8209, 503, 97), Sizes(40031, 5003, 97)
    ),
    "bnn": Workload(
        "float32", Sizes(2000, 128, 50), Sizes(509, 31, 23), Sizes(8209, 257, 101), Sizes(40031, 2571, 101)
    ),
    "mdn": Workload(
        "float32", Sizes(2000, 128, 50), Sizes(509, 31, 23), Sizes(8209, 509, 101), Sizes(50021, 5099, 101)
    ),
    "matern": Workload(
        "float64", Sizes(2000, 128, 50), Sizes(509, 53, 17), Sizes(8209, 503, 97), Sizes(30011, 5003, 97)
    ),
}
# The others came after the library had been tuned on these.
TUNED = ("motor", "spiral", "dgp", "vae", "flow")
# These ignore --batch: every step sees all the rows.
FULL_BATCH = {"motor"}
WAYS = ("fit", "compiled", "loop", "eager")


def training_case(name: str, dtype: str, sizes: Sizes, way: str) -> str:
    return f"{name} {dtype} {'x'.join(map(str, sizes))} {way}"


def usual_case(name: str, way: str) -> str:
    return training_case(name, WORKLOADS[name].dtype, WORKLOADS[name].usual, way)


# The cases whose target is their workload's own.
TARGETS = {usual_case(name, way): WORKLOADS[name].target for name in WORKLOADS for way in ("fit", "compiled")}
