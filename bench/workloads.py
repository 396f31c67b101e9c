"""The workloads' default sizes and speed targets, shared by the driver and the peers."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Sizes:
    rows: int
    batch: int
    size: int  # inducing points, mixture components or hidden units


DEFAULTS = {
    "motor": Sizes(rows=94, batch=94, size=20),
    "spiral": Sizes(rows=1000, batch=128, size=64),
    "dgp": Sizes(rows=8192, batch=1000, size=100),
    "vae": Sizes(rows=10000, batch=128, size=256),
    "flow": Sizes(rows=8192, batch=256, size=64),
}

# These ignore --batch: every step sees all the rows.
FULL_BATCH = {"motor"}

# A peer, or None for the fastest of all, and the least ratio of its time per step to ours, at the default sizes.
TARGETS: dict[str, tuple[str | None, float]] = {
    "motor": (None, 3.0),
    "spiral": (None, 2.0),
    "dgp": (None, 4.0),
    "vae": (None, 1.3),
    "flow": ("zuko", 2.0),
}
