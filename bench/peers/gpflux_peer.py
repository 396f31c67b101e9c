"""Times a deep GP workload in GPflux, with the whole training loop in one graph, with and without XLA."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import check_shapes
import gpflow
import gpflux
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
import tf_keras
from timing import JITTER, LEARNING_RATE, Train, read_arguments, report_fastest
from workloads import Sizes

Problem = tuple[Any, Callable[[], tuple[Any, Any]]]  # a DeepGP, and a function that gives the next batch


def gp_layer(sizes: Sizes, rng: np.random.Generator, inputs: int, outputs: int, identity_mean: bool) -> Any:
    kernel = gpflow.kernels.SharedIndependent(gpflow.kernels.SquaredExponential(lengthscales=np.ones(inputs)), outputs)
    z = gpflow.inducing_variables.InducingPoints(rng.normal(size=(sizes.size, inputs)))
    layer = gpflux.layers.GPLayer(
        kernel,
        gpflow.inducing_variables.SharedIndependentInducingVariables(z),
        num_data=sizes.rows,
        mean_function=gpflow.mean_functions.Identity() if identity_mean else gpflow.mean_functions.Zero(),
        num_latent_gps=outputs,
        verbose=False,
    )
    if identity_mean:
        layer.q_sqrt.assign(1e-5 * layer.q_sqrt)
    return layer


def motor(sizes: Sizes, rng: np.random.Generator) -> Problem:
    x, y = tf.constant(rng.normal(size=(2, sizes.rows, 1)))
    latent = gpflux.layers.LatentVariableLayer(
        tfp.distributions.MultivariateNormalDiag(np.zeros(1), np.ones(1)),
        gpflux.encoders.DirectlyParameterizedNormalDiag(sizes.rows, 1),
    )
    likelihood = gpflow.likelihoods.Gaussian(0.01)
    gpflow.set_trainable(likelihood, False)
    layers = [latent, gp_layer(sizes, rng, 2, 1, identity_mean=False), gp_layer(sizes, rng, 1, 1, identity_mean=True)]
    return gpflux.models.DeepGP(layers, likelihood), lambda: (x, y)


def dgp(sizes: Sizes, rng: np.random.Generator) -> Problem:
    x, y = tf.constant(rng.normal(size=(sizes.rows, 8))), tf.constant(rng.normal(size=(sizes.rows, 1)))

    def next_batch() -> tuple[Any, Any]:
        rows = tf.random.uniform([sizes.batch], maxval=sizes.rows, dtype=tf.int32)
        return tf.gather(x, rows), tf.gather(y, rows)

    layers = [gp_layer(sizes, rng, 8, 8, identity_mean=True), gp_layer(sizes, rng, 8, 1, identity_mean=False)]
    return gpflux.models.DeepGP(layers, gpflow.likelihoods.Gaussian(0.1)), next_batch


def compile_training(
    build: Callable[[Sizes, np.random.Generator], Problem], sizes: Sizes, steps: int, xla: bool
) -> Train:
    model, next_batch = build(sizes, np.random.default_rng(0))
    variables = model.trainable_variables
    # The legacy class has a fused update, one operation per variable.
    optimizer = tf_keras.optimizers.legacy.Adam(LEARNING_RATE, epsilon=1e-8)

    def step(count: Any, _: Any) -> tuple[Any, Any]:
        with tf.GradientTape() as tape:
            loss = -model.elbo(next_batch()) / sizes.rows
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return count + 1, loss

    def train() -> Any:
        return tf.while_loop(lambda count, _: count < steps, step, (0, tf.constant(0.0, tf.float64)))[1]

    step(0, None)  # Adam makes its variables on first use, which cannot be inside the compiled loop.
    compiled = tf.function(train, jit_compile=xla)
    return lambda: float(compiled())


def main() -> None:
    problems = {"motor": motor, "dgp": dgp}
    name, sizes, steps = read_arguments(__doc__, problems)
    steps = max(3, steps // 5)  # Its steps are slower, so fewer give as long a run.
    check_shapes.set_enable_check_shapes(False)
    gpflow.config.set_default_jitter(JITTER)
    tf_keras.backend.set_floatx("float64")
    prepare = partial(compile_training, problems[name], sizes, steps)
    report_fastest({"graph": partial(prepare, False), "xla": partial(prepare, True)}, steps, version("gpflux"))


if __name__ == "__main__":
    main()
