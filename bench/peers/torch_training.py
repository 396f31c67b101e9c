"""PyTorch's fused Adam, with and without torch.compile."""

from collections.abc import Callable
from typing import Any

import torch
from suite_peer import device
from train_peer import LEARNING_RATE, Problem, Train


def prepare_training(
    problem: Problem, loss: Callable[..., Any], tables: list[Any], module: Any, compiled: bool
) -> Train:
    """`loss` takes a batch of each table."""
    tensors = [torch.from_numpy(table).to(device()) for table in tables]
    optimizer = torch.optim.Adam(module.to(device()).parameters(), LEARNING_RATE, fused=True)
    objective = torch.compile(loss) if compiled else loss

    def train() -> float:
        for rows in torch.randint(problem.sizes.rows, (problem.steps, problem.sizes.batch), device=device()):
            optimizer.zero_grad()
            value = objective(*(table[rows] for table in tensors))
            value.backward()
            optimizer.step()
        return float(value.detach())

    return train
