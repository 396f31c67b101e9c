"""The deep GP in GPyTorch, with and without torch.compile."""

from functools import partial
from importlib.metadata import version
from typing import Any

import gpytorch
import torch
from gpytorch.models.deep_gps import DeepGP, DeepGPLayer
from suite_peer import is_brief
from torch_training import prepare_training
from train_peer import JITTER, Problem, Settings, measure


class Layer(DeepGPLayer):
    """Whitened, with zero mean. Only q has a batch of outputs, so they share one kernel matrix and its factor."""

    def __init__(self, problem: Problem, layer: int) -> None:
        def get(key: str) -> Any:
            return torch.from_numpy(problem.get(f"{layer}.{key}"))

        z, mean = get("inducing_points"), get("q_mu").T.squeeze(0)
        q = gpytorch.variational.CholeskyVariationalDistribution(len(z), mean.shape[:-1])
        q.initialize(variational_mean=mean, chol_variational_covar=get("q_sqrt").tril().squeeze(0))
        strategy = gpytorch.variational.VariationalStrategy(self, z, q, jitter_val=JITTER)
        strategy.variational_params_initialized.fill_(1)
        super().__init__(strategy, z.shape[1], len(mean) if mean.dim() > 1 else None)
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(ard_num_dims=z.shape[1]))
        self.kernel.outputscale = get("kernel.variance").exp()
        self.kernel.base_kernel.lengthscale = get("kernel.lengthscales").exp()

    def forward(self, x: Any) -> Any:
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(x.shape[:-1]), self.kernel(x))


class Model(DeepGP):
    """8 -> 8 (identity mean) -> 1. It calls the strategies, since a DeepGPLayer copies its input for each output."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.inner, self.outer = Layer(problem, 0), Layer(problem, 1)
        self.likelihood = gpytorch.likelihoods.GaussianLikelihood()
        self.likelihood.noise = torch.from_numpy(problem.get("2.variance")).exp()

    def forward(self, x: Any, noise: Any) -> Any:
        h = self.inner.variational_strategy(x)  # [outputs, rows]
        return self.outer.variational_strategy(x + h.mean.T + h.variance.sqrt().T * noise)


def prepare(problem: Problem) -> tuple[list[float], Settings]:
    model = Model(problem)
    elbo = gpytorch.mlls.VariationalELBO(model.likelihood, model, problem.sizes.rows)

    def loss(x: Any, y: Any, noise: Any = None) -> Any:
        return -elbo(model(x, torch.randn_like(x) if noise is None else noise), y[:, 0])

    first = float(loss(*(torch.from_numpy(problem.get(key)) for key in ("x", "y", "noise"))).detach())
    train = partial(prepare_training, problem, loss, [problem.table(key) for key in "xy"], model)
    return [first], {"eager": partial(train, False)} | ({} if is_brief() else {"compiled": partial(train, True)})


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    torch.distributions.Distribution.set_default_validate_args(False)
    with gpytorch.settings.debug(False), gpytorch.settings.fast_computations(False, False, False):
        measure(prepare, version("gpytorch"))
