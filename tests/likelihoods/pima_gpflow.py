"""Prints the test accuracy and log density of GPflow's GP classifier on the split of examples/gp_classification.

Run it with the environment of bench/requirements-gpflux.txt.
"""

from pathlib import Path
from typing import Any

import gpflow
import numpy as np


def read(name: str) -> tuple[Any, Any]:
    cells = np.loadtxt(Path(__file__).parents[2] / "data" / name, dtype=str, delimiter=",", skiprows=1)
    return cells[:, :-1].astype(float), (cells[:, -1:] == "Yes").astype(float)


def main() -> None:
    (x, y), (x_test, y_test) = read("pima_train.csv"), read("pima_test.csv")
    x, x_test = ((rows - x.mean(0)) / x.std(0) for rows in (x, x_test))
    kernel = gpflow.kernels.SquaredExponential(lengthscales=np.full(x.shape[1], np.sqrt(x.shape[1])))
    model = gpflow.models.VGP((x, y), kernel, gpflow.likelihoods.Bernoulli())
    gpflow.optimizers.Scipy().minimize(model.training_loss, model.trainable_variables, options={"maxiter": 1000})
    print("accuracy", np.mean((model.predict_y(x_test)[0].numpy() > 0.5) == y_test))
    print("log density", np.mean(model.predict_log_density((x_test, y_test))))


if __name__ == "__main__":
    main()
