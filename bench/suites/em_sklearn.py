"""scikit-learn's mixtures on the data of em.cpp, with the same starts, priors and stopping rules."""

import warnings
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from suite_peer import cases, least_seconds, report, shared
from threadpoolctl import threadpool_limits

warnings.simplefilter("ignore", ConvergenceWarning)

for case in cases():
    _, _, count, kind, dtype, method = case.split("_")
    x = shared(case).astype(dtype)
    components, (rows, columns) = int(count), x.shape
    common = {"n_components": components, "covariance_type": kind, "max_iter": 1000, "tol": 1e-6, "random_state": 0}
    if method == "variational":
        model = BayesianGaussianMixture(
            **common | {"tol": 1e-6 * rows},  # its bound is a sum over the rows
            weight_concentration_prior_type="dirichlet_distribution",
            mean_precision_prior=0.01,
            degrees_of_freedom_prior=columns + 2,
            covariance_prior=np.cov(x.T, bias=True) / components ** (2 / columns),
        )
    elif method == "restarts":
        model = GaussianMixture(**common, n_init=4)
    else:
        unit = np.eye(columns, dtype=dtype) if kind == "full" else np.ones(columns, dtype=dtype)
        model = GaussianMixture(
            **common | ({"max_iter": 5, "tol": 0} if method == "five" else {}),
            weights_init=np.full(components, 1 / components),
            means_init=x[:components],
            precisions_init=np.stack([unit] * components),
        )
    for threads in (1, None):
        with threadpool_limits(threads):
            seconds = least_seconds(partial(model.fit, x), 0.2)
        report(case, seconds, model.weights_.max() if method == "variational" else model.score(x))
