"""Times the deep GP workload in GPyTorch with fused Adam, with and without torch.compile."""

from functools import partial
from importlib.metadata import version
from typing import Any

import gpytorch
import torch
from gpytorch.models.deep_gps import DeepGP, DeepGPLayer
from timing import JITTER, LEARNING_RATE, Train, read_arguments, report_fastest
from workloads import Sizes

COLUMNS = 8


class Layer(DeepGPLayer):
    """Whitened, with zero mean. Only q has a batch of outputs, so they share one kernel matrix and its factor."""

    def __init__(self, inducing: int, outputs: int | None) -> None:
        q = gpytorch.variational.CholeskyVariationalDistribution(inducing, torch.Size([outputs] if outputs else []))
        strategy = gpytorch.variational.VariationalStrategy(self, torch.randn(inducing, COLUMNS), q, jitter_val=JITTER)
        super().__init__(strategy, COLUMNS, outputs)
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=COLUMNS))
        self.kernel.base_kernel.lengthscale = 1.0

    def forward(self, x: Any) -> Any:
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(x.shape[:-1]), self.kernel(x))


class Model(DeepGP):
    """8 -> 8 (identity mean) -> 1. It calls the strategies, since a DeepGPLayer copies its input for each output."""

    def __init__(self, inducing: int) -> None:
        super().__init__()
        self.inner, self.outer = Layer(inducing, COLUMNS), Layer(inducing, None)
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood()

    def forward(self, x: Any) -> Any:
        h = self.inner.variational_strategy(x)  # [outputs, rows]
        return self.outer.variational_strategy(x + (h.mean + h.variance.sqrt() * torch.randn_like(h.mean)).T)


def prepare_training(sizes: Sizes, steps: int, compiled: bool) -> Train:
    torch.manual_seed(0)
    model, x, y = Model(sizes.size), torch.randn(sizes.rows, COLUMNS), torch.randn(sizes.rows)
    elbo = gpytorch.mlls.VariationalELBO(model.likelihood, model, sizes.rows)
    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def eager_loss(inputs: Any, targets: Any) -> Any:
        return -elbo(model(inputs), targets)

    objective = torch.compile(eager_loss) if compiled else eager_loss

    def train() -> float:
        for rows in torch.randint(sizes.rows, (steps, sizes.batch)):
            optimizer.zero_grad()
            loss = objective(x[rows], y[rows])
            loss.backward()
            optimizer.step()
        return float(loss.detach())

    return train


def main() -> None:
    _, sizes, steps = read_arguments(__doc__, ["dgp"])
    steps = max(3, steps // 5)  # Its steps are slower, so fewer give as long a run.
    torch.set_default_dtype(torch.float64)
    torch.distributions.Distribution.set_default_validate_args(False)
    prepare = partial(prepare_training, sizes, steps)
    with gpytorch.settings.debug(False), gpytorch.settings.fast_computations(False, False, False):
        settings = {"eager": partial(prepare, False), "compiled": partial(prepare, True)}
        report_fastest(settings, steps, version("gpytorch"))


if __name__ == "__main__":
    main()
