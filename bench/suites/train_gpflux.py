"""The deep GPs in GPflux, with the whole training loop in one graph, with and without XLA."""

from functools import partial
from importlib.metadata import version
from typing import Any
from unittest import mock

import check_shapes
import gpflow
import gpflux
import numpy as np
import tensorflow_probability as tfp
import tf_keras
from tf_training import compile_training
from train_peer import JITTER, Problem, Settings, measure


def gp_layer(problem: Problem, layer: int, identity_mean: bool) -> Any:
    def get(key: str) -> Any:
        return problem.get(f"{layer}.{key}")

    outputs = get("q_mu").shape[1]
    kernel = gpflow.kernels.SquaredExponential(np.exp(get("kernel.variance")), np.exp(get("kernel.lengthscales")))
    z = gpflow.inducing_variables.InducingPoints(get("inducing_points"))
    gp = gpflux.layers.GPLayer(
        gpflow.kernels.SharedIndependent(kernel, outputs),
        gpflow.inducing_variables.SharedIndependentInducingVariables(z),
        num_data=problem.sizes.rows,
        mean_function=gpflow.mean_functions.Identity() if identity_mean else gpflow.mean_functions.Zero(),
        num_latent_gps=outputs,
        verbose=False,
    )
    gp.q_mu.assign(get("q_mu"))
    gp.q_sqrt.assign(np.tril(get("q_sqrt")))
    return gp


def motor(problem: Problem) -> Any:
    encoder = gpflux.encoders.DirectlyParameterizedNormalDiag(problem.sizes.rows, 1, problem.get("0.loc"))
    encoder.stds.assign(np.exp(problem.get("0.scale")))
    latent = gpflux.layers.LatentVariableLayer(
        tfp.distributions.MultivariateNormalDiag(np.zeros(1), np.ones(1)), encoder
    )
    likelihood = gpflow.likelihoods.Gaussian(np.exp(problem.get("3.variance")))
    gpflow.set_trainable(likelihood, False)
    return gpflux.models.DeepGP([latent, gp_layer(problem, 1, False), gp_layer(problem, 2, True)], likelihood)


def dgp(problem: Problem) -> Any:
    likelihood = gpflow.likelihoods.Gaussian(np.exp(problem.get("2.variance")))
    return gpflux.models.DeepGP([gp_layer(problem, 0, True), gp_layer(problem, 1, False)], likelihood)


def prepare(problem: Problem) -> tuple[list[float], Settings]:
    model = {"motor": motor, "dgp": dgp}[problem.name](problem)

    def loss(x: Any, y: Any) -> Any:
        return -model.elbo((x, y)) / problem.sizes.rows

    # The last layer is sampled too, but its draw is not used.
    draws = iter(np.split(problem.get("noise"), 2 if problem.name == "motor" else 1, axis=1))

    def with_our_noise(normal: Any, *_: Any, **__: Any) -> Any:
        return normal.mean() + normal.stddev() * next(draws, 0)

    with mock.patch.object(tfp.distributions.MultivariateNormalDiag, "sample", with_our_noise):
        first = float(loss(problem.get("x"), problem.get("y")))
    train = partial(compile_training, problem, loss, [problem.table(key) for key in "xy"], model.trainable_variables)
    return [first], {"graph": partial(train, False), "xla": partial(train, True)}


if __name__ == "__main__":
    check_shapes.set_enable_check_shapes(False)
    gpflow.config.set_default_jitter(JITTER)
    tf_keras.backend.set_floatx("float64")
    measure(prepare, version("gpflux"))
