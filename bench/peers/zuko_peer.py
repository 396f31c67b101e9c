"""Times an autoregressive spline flow in Zuko with fused Adam, with and without torch.compile."""

from functools import partial
from importlib.metadata import version
from typing import Any

import torch
import zuko
from timing import LEARNING_RATE, PREDICT_ROWS, Train, read_arguments, report_fastest
from workloads import Sizes

COLUMNS = 8


def new_flow(sizes: Sizes) -> Any:
    torch.manual_seed(0)
    return zuko.flows.NSF(COLUMNS, bins=8, transforms=4, hidden_features=(sizes.size, sizes.size))


def prepare_training(sizes: Sizes, steps: int, compiled: bool) -> Train:
    flow, x = new_flow(sizes), torch.randn(sizes.rows, COLUMNS)
    optimizer = torch.optim.Adam(flow.parameters(), LEARNING_RATE, fused=True)

    def eager_loss(batch: Any) -> Any:
        return -flow().log_prob(batch).mean()

    objective = torch.compile(eager_loss) if compiled else eager_loss

    def train() -> float:
        for rows in torch.randint(sizes.rows, (steps, sizes.batch)):
            optimizer.zero_grad()
            loss = objective(x[rows])
            loss.backward()
            optimizer.step()
        return float(loss.detach())

    return train


def prepare_prediction(sizes: Sizes) -> Train:
    flow, queries = new_flow(sizes).requires_grad_(False), torch.randn(PREDICT_ROWS, COLUMNS)
    return lambda: float(flow().log_prob(queries)[0])


def main() -> None:
    _, sizes, steps = read_arguments(__doc__, ["flow"])
    torch.distributions.Distribution.set_default_validate_args(False)
    prepare = partial(prepare_training, sizes, steps)
    settings = {"eager": partial(prepare, False), "compiled": partial(prepare, True)}
    report_fastest(settings, steps, version("zuko"), prepare_prediction(sizes))


if __name__ == "__main__":
    main()
