"""TensorFlow Probability's distributions, with the whole training loop compiled by XLA."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp
from tf_training import compile_training
from train_peer import Problem, Settings, measure

tfd = tfp.distributions
# The loss of a batch, with fresh noise unless some is given, and the variables.
Model = tuple[Callable[..., Any], list[Any]]


def spiral(problem: Problem) -> Model:
    logits, loc, log_scale = variables = [tf.Variable(problem.get(f"0.{key}")) for key in ("logits", "loc", "scale")]

    def loss(x: Any, _noise: Any = None) -> Any:
        components = tfd.Independent(tfd.Normal(loc, tf.exp(log_scale)), 1)
        return -tf.reduce_mean(tfd.MixtureSameFamily(tfd.Categorical(logits), components).log_prob(x))

    return loss, variables


def vae(problem: Problem) -> Model:
    weights = {i: tf.Variable(problem.get(f"{i}.weight").T) for i in (0, 2, 5, 7)}
    biases = {i: tf.Variable(problem.get(f"{i}.bias")) for i in weights}

    def network(first: int, x: Any) -> Any:
        return tf.nn.relu(x @ weights[first] + biases[first]) @ weights[first + 2] + biases[first + 2]

    def loss(x: Any, noise: Any = None) -> Any:
        loc, raw_scale = tf.split(network(0, x), 2, axis=1)
        q = tfd.Normal(loc, tf.nn.softplus(raw_scale))
        pixels = tfd.Bernoulli(network(5, q.sample() if noise is None else q.loc + q.scale * noise))
        kl = tfd.kl_divergence(q, tfd.Normal(tf.zeros([], x.dtype), 1))
        return (tf.reduce_sum(kl) - tf.reduce_sum(pixels.log_prob(x))) / problem.sizes.batch

    return loss, [*weights.values(), *biases.values()]


def prepare(problem: Problem) -> tuple[list[float], Settings]:
    loss, variables = {"spiral": spiral, "vae": vae}[problem.name](problem)
    first = float(loss(tf.constant(problem.get("x")), problem.get("noise")))
    train = partial(compile_training, problem, loss, [problem.table("x")], variables)
    return [first], {"graph": partial(train, False), "xla": partial(train, True)}


if __name__ == "__main__":
    measure(prepare, tfp.__version__)
