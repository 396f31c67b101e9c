"""The spline flow in Zuko. It has our sizes, but bounds its bins in another way, so its loss is not compared."""

from functools import partial
from importlib.metadata import version
from typing import Any

import torch
import zuko
from torch_training import prepare_training
from train_peer import Problem, Settings, measure


def prepare(problem: Problem) -> tuple[list[float], Settings]:
    torch.manual_seed(0)
    problem.steps = max(2, problem.steps // 4)  # Its steps are slower, so fewer give as long a run.
    x, size = problem.table("x"), problem.sizes.size
    flow = zuko.flows.NSF(x.shape[1], bins=8, transforms=4, hidden_features=(size, size))
    flow.to(getattr(torch, problem.dtype))

    def loss(batch: Any) -> Any:
        return -flow().log_prob(batch).mean()

    train = partial(prepare_training, problem, loss, [x], flow)
    return [], {"eager": partial(train, False), "compiled": partial(train, True)}


if __name__ == "__main__":
    torch.distributions.Distribution.set_default_validate_args(False)
    measure(prepare, version("zuko"))
