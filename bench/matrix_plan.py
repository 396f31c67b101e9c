"""The jobs of each part of the matrix.

The brief plan has every pair of a size, a dtype and a thread count for each model, and the full one every triple. It
runs the other suites whole on two threads, and a small and a large case of each on one.
"""

from collections.abc import Iterator
from itertools import product

from launch import CORES
from startup import EXAMPLES
from suite import Job
from workloads import TUNED, WAYS, WORKLOADS, training_case, usual_case

THREADS = (min(2, len(CORES)), 1)
DTYPES = ("float32", "float64")
# The draws in a prediction for 100,000 rows. Other predictions take 100, if the model draws at all.
DRAWS_AT_MANY = {"motor": 10, "dgp": 2, "vae": 2, "bnn": 4}
# For each suite: words for the cases that the brief plan runs on one thread, and the cases that run only when named.
ALGORITHMS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "nuts": (("tadpoles", "kidiq", "logistic:10007"), ()),
    "kalman": (("seasonal_144", "seasonal_10007", "dense"), ()),
    "sts": (("season, 144 steps", "10007"), ()),
    "vi": (("faithful mean_field 8", "full_covariance minibatch"), ("logistic_1000003 mean_field minibatch",)),
    "em": (("converge", "10007_", "100003_"), ()),
    "bridge": (("regression_4000", "warp_u_40000"), ()),
    "partitions": (("gibbs_82x1", "gibbs_50021x2", "overfitted_1003x7"), ()),
    "smc": (("532x8",), ("logistic_5323x8",)),
    "abc": (("ep_abc_21",), ("ep_abc_67",)),
    "ep": (("532x8", "100000x20"), ()),
    "dynamic_mixture": (("2167", "200001", "sample"), ()),
}
# On one thread, the brief plan leaves out TensorFlow Probability.
ONE_THREAD_PEERS = {"kalman": ("dynamax", "statsmodels")}
PARTS = ("train", "predict", "files", *ALGORITHMS, "startup", "memory")


def dtypes_for(turn: int, threads: int, is_full: bool) -> tuple[str, ...]:
    """As `turn` goes up by one, the dtypes swap their thread counts."""
    return DTYPES if is_full else (DTYPES[(turn + threads) % 2],)


def train_jobs(is_full: bool) -> Iterator[Job]:
    for threads, (first, (name, workload)) in product(THREADS, enumerate(WORKLOADS.items())):
        cases = [
            training_case(name, dtype, sizes, way)
            for turn, sizes in enumerate((workload.small, workload.large, workload.tenfold), first)
            for dtype in dtypes_for(turn, threads, is_full)
            for way in WAYS
        ]
        # The slower packages show at the usual sizes that they are not the fastest.
        if name in TUNED:
            meets_all = is_full or threads == THREADS[0]
            yield Job("train", tuple(usual_case(name, way) for way in WAYS), threads, None if meets_all else ("jax",))
        yield Job("train", tuple(cases), threads, None if is_full else ("jax",))


def predict_jobs(is_full: bool) -> Iterator[Job]:
    for threads, (first, (name, workload)) in product(THREADS, enumerate(WORKLOADS.items())):
        few, many = (100, DRAWS_AT_MANY[name]) if name in DRAWS_AT_MANY else (1, 1)
        cases = [
            f"{name} {dtype} {shape} direct"
            for turn, shape in enumerate((f"1x{few}", f"100000x{many}"), first)
            for dtype in dtypes_for(turn, threads, is_full)
        ]
        others = (
            [
                f"{name}:{workload.small.size} {workload.dtype} 37x{few} direct",
                f"{name} {workload.dtype} 1x{few} exported",
            ],
            [
                f"{name}:{workload.large.size} {workload.dtype} 1000x{min(few, 10)} direct",
                f"{name} {workload.dtype} 1000x{few} exported",
            ],
        )
        cases += others[0] + others[1] if is_full else others[(first + threads) % 2]
        yield Job("predict", tuple(sorted(cases)), threads)


def algorithm_jobs(suite: str, is_full: bool) -> Iterator[Job]:
    on_one, slow = ALGORITHMS[suite]
    yield Job(suite, ("", *slow), THREADS[0])  # every name holds the empty word
    yield Job(suite, ("", *slow) if is_full else on_one, 1, None if is_full else ONE_THREAD_PEERS.get(suite))


def memory_jobs(is_full: bool) -> Iterator[Job]:
    """One case each, so that both sides' peaks are that case's."""
    for name, workload in WORKLOADS.items():
        for sizes in (workload.usual, workload.large, workload.tenfold) if is_full else (workload.tenfold,):
            if is_full or name in TUNED:
                case = training_case(name, workload.dtype, sizes, "fit")
                yield Job("train", (case,), THREADS[0], None if is_full else ("jax",))
    yield Job("predict", ("dgp float64 100000x2 direct",), THREADS[0])
    yield Job("em", ("1000000_2_3_full_float64_five",), THREADS[0])
    yield Job("kalman", ("gradient_seasonal_100000",), THREADS[0], None if is_full else ("statsmodels",))


def jobs_of(part: str, is_full: bool) -> list[Job]:
    if part in ALGORITHMS:
        jobs = algorithm_jobs(part, is_full)
    elif part == "files":
        jobs = (Job("predict", ("weights",), threads) for threads in THREADS)
    elif part == "startup":
        jobs = (Job(part, (name,), threads) for threads in THREADS[: 1 + is_full] for name in EXAMPLES)
    else:
        jobs = {"train": train_jobs, "predict": predict_jobs, "memory": memory_jobs}[part](is_full)
    return list(dict.fromkeys(jobs))  # on one core, the two thread counts are the same
