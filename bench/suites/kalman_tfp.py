"""TensorFlow Probability's LinearGaussianStateSpaceModel under XLA, for models whose noises are diagonal."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from suite_peer import cases, least_seconds, report, shared

tfd = tfp.distributions


def measure(case: str) -> None:
    work, name = case.split("_", 1)
    keys = ("transition", "observation", "state_noises", "observation_noises", "theta", "y")
    transition, observation, state_noises, noises, theta, y = (shared(f"{name}.{key}") for key in keys)

    def model(at: Any) -> Any:
        def noise(parts: Any) -> Any:
            # Each variance has at most one weight, so its root needs no slope at zero.
            roots = np.sqrt(parts.diagonal(0, 1, 2))
            return tfd.MultivariateNormalDiag(scale_diag=tf.linalg.matvec(roots.T, tf.exp(at / 2)))

        initial = tfd.MultivariateNormalDiag(scale_diag=np.full(len(transition), 1e3))
        return tfd.LinearGaussianStateSpaceModel(
            y.shape[1], transition, noise(state_noises), observation, noise(noises), initial
        )

    @tf.function(jit_compile=True, autograph=False)
    def run(at: Any, series: Any) -> Any:
        if work == "smooth":
            return model(at).posterior_marginals(series)
        return tfp.math.value_and_gradient(lambda own: tf.reduce_sum(model(own).log_prob(series)), at)

    arguments = tf.constant(theta), tf.constant(y if len(y) > 1 else y[0])
    seconds = least_seconds(lambda: run(*arguments), 0.2)
    first, second = map(np.asarray, run(*arguments))
    if work == "gradient":
        report(case, seconds, (first + second[0]) / y.size)
    else:
        report(case, seconds, first[..., 20, 0].ravel()[-1] + second[..., -20, 0, 0].ravel()[-1])


if __name__ == "__main__":
    for each_case in cases():
        measure(each_case)
