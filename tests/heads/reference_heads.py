"""Prints the values that head_test.cpp expects, from tfp.layers. Run it in the GPflux peer environment."""

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

layers = tfp.layers
HEADS = [
    (layers.IndependentNormal, ([2],), [0.3, -1.2]),
    (layers.IndependentLogistic, ([2],), [0.3, -1.2]),
    (layers.IndependentBernoulli, ([2],), [1.0, 0.0]),
    (layers.IndependentPoisson, ([2],), [3.0, 0.0]),
    (layers.OneHotCategorical, (3,), [0.0, 1.0, 0.0]),
    (layers.CategoricalMixtureOfOneHotCategorical, (3, 2), [0.0, 1.0, 0.0]),
    (layers.MixtureNormal, (3, [2]), [0.3, -1.2]),
    (layers.MixtureLogistic, (3, [2]), [0.3, -1.2]),
]

for layer, arguments, target in HEADS:
    size = int(layer.params_size(*arguments))
    p = layer.new(tf.sin(np.arange(1.0, size + 1)[None]), *arguments)
    log_prob = float(p.log_prob(tf.constant([target], p.dtype))[0])
    print(layer.__name__, size, f"{log_prob:.9f} {float(p.mean()[0, 0]):.9f}")
