"""Writes reference.h: what scikit-learn makes of the rows and the start that em_test.cpp builds too."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

row = np.arange(301.0)[:, None]
column = np.arange(3.0)
x = np.sin(row**2 * (column + 1)) + np.sin(row**2 * 0.7) + np.cos(row**2 * (column + 0.3))
x += 3 * np.cos(2 * (row % 3) + column)


def array(name: str, values: ArrayLike) -> str:
    constant = "k" + name.title().replace("_", "")
    return f"inline const std::vector<double> {constant}{{{', '.join(map(repr, np.ravel(values).tolist()))}}};\n"


text = "#pragma once\n\n#include <vector>\n\n// Written by reference.py.\nnamespace credence::test::sklearn {\n\n"
for kind, precisions in (("full", np.tile(np.eye(3), (3, 1, 1))), ("diag", np.ones((3, 3)))):
    start = {"weights_init": [0.2, 0.3, 0.5], "means_init": x[:3] / 2, "precisions_init": precisions / 4}
    fits = [
        GaussianMixture(3, covariance_type=kind, reg_covar=0, tol=tolerance, max_iter=limit, **start).fit(x)
        for tolerance, limit in ((0, 1), (0, 5), (1e-6, 1000))
    ]
    text += array(f"{kind}_scores", [fit.score(x) for fit in fits])
    text += array(f"{kind}_iterations_and_bic", [fits[-1].n_iter_, fits[-1].bic(x)])
    text += array(f"{kind}_means", fits[-1].means_)
    text += array(f"{kind}_responsibilities", fits[1].predict_proba(x[:4]))

bayes = BayesianGaussianMixture(
    n_components=3,
    weight_concentration_prior_type="dirichlet_distribution",
    weight_concentration_prior=0.5,
    mean_precision_prior=0.7,
    mean_prior=[0.1, 0.2, 0.3],
    degrees_of_freedom_prior=4.5,
    covariance_prior=np.eye(3) + 0.5,
    reg_covar=0,
    tol=1e-13,
    max_iter=10000,
    random_state=0,
).fit(x)
order = bayes.means_[:, 0].argsort()
text += array("variational_weights", bayes.weights_[order])
text += array("variational_means", bayes.means_[order])
text += array("variational_covariances", bayes.covariances_[order])
Path(__file__).with_suffix(".h").write_text(text + "\n}  // namespace credence::test::sklearn\n")
