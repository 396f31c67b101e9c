"""Adam in TensorFlow, with all the steps of a run in one graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tf_keras
from train_peer import EPSILON, LEARNING_RATE, Problem, Train


def compile_training(problem: Problem, loss: Callable[..., Any], tables: list[Any], variables: Any, xla: bool) -> Train:
    """`loss` takes a batch of each table."""
    rows, batch, _ = problem.sizes
    tables = [tf.constant(table) for table in tables]
    # The legacy class has a fused update, one operation per variable.
    optimizer = tf_keras.optimizers.legacy.Adam(LEARNING_RATE, epsilon=EPSILON)

    def step(count: Any, _: Any) -> tuple[Any, Any]:
        chosen = tf.random.uniform([batch], maxval=rows, dtype=tf.int32)
        with tf.GradientTape() as tape:
            value = loss(*(tf.gather(table, chosen) if batch < rows else table for table in tables))
        optimizer.apply_gradients(zip(tape.gradient(value, variables), variables, strict=True))
        return count + 1, value

    def train() -> Any:
        return tf.while_loop(lambda count, _: count < problem.steps, step, (0, tf.zeros([], problem.dtype)))[1]

    step(0, None)  # Adam makes its variables on first use, which cannot be inside the compiled loop.
    compiled = tf.function(train, jit_compile=xla)
    return lambda: float(compiled())
