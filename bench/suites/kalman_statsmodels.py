"""statsmodels' compiled filter and smoother, called without its results objects, one series after another.

It has no adjoint, so the gradient is by forward differences, which is quicker than its complex steps. A batch is
timed on its last 20 series, and that time is scaled.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from statsmodels.tsa.statespace.kalman_smoother import SMOOTHER_STATE, SMOOTHER_STATE_COV, KalmanSmoother
from suite_peer import cases, least_seconds, report, shared

Array = NDArray[np.float64]
STEP = 1e-4


class Problem:
    def __init__(self, name: str, univariate: bool) -> None:
        self.is_dense = name.startswith("dense")
        keys = ("transition", "observation", "state_noises", "observation_noises", "theta", "y")
        self.transition, self.observation, self.state_noises, self.noises, theta, self.y = (
            shared(f"{name}.{key}") for key in keys
        )
        self.thetas = np.broadcast_to(theta, (len(self.y), theta.shape[-1]))
        # Only the states that have noise are selected.
        self.noisy = np.flatnonzero(self.state_noises.sum(0).diagonal())
        self.state_noises = self.state_noises[:, self.noisy][:, :, self.noisy]
        self.models = [self.new_model(y, univariate) for y in self.y]

    def new_model(self, y: Array, univariate: bool) -> Any:
        states = len(self.transition)
        model = KalmanSmoother(k_endog=y.shape[1], k_states=states, k_posdef=len(self.noisy))
        model.bind(y)
        model.filter_univariate = univariate
        model.smoother_output = SMOOTHER_STATE | SMOOTHER_STATE_COV
        model["selection"] = np.eye(states)[:, self.noisy]
        model["transition"], model["design"] = self.transition, self.observation
        model.initialize_known(np.zeros(states), 1e6 * np.eye(states))
        return model

    def at(self, model: Any, theta: Array) -> Any:
        weights = np.exp(theta)
        model["state_cov"], model["obs_cov"] = self.state_noises.T @ weights, self.noises.T @ weights
        if self.is_dense:
            model["transition"], model["design"] = self.transition * weights[-1], self.observation * weights[-1]
        return model

    def gradient(self, first: int) -> float:
        total = 0.0
        for model, theta in zip(self.models[first:], self.thetas[first:], strict=True):
            value = self.at(model, theta).loglike()
            slope = [(self.at(model, theta + step).loglike() - value) / STEP for step in STEP * np.eye(len(theta))]
            total += value + slope[0]
        return float(total / self.y.size)

    def smooth(self, first: int) -> float:
        for model, theta in zip(self.models[first:], self.thetas[first:], strict=True):
            self.at(model, theta)._filter()
            found = model._smooth()
        return float(found.smoothed_state[0, 20] + found.smoothed_state_cov[0, 0, -20])


def measure(case: str, univariate: bool) -> None:
    work, name = case.split("_", 1)
    problem = Problem(name, univariate)
    run = getattr(problem, work)
    count = len(problem.y)
    timed = min(count, 20)
    checks = []
    seconds = least_seconds(lambda: checks.append(run(count - timed)), 0.2)
    report(case, seconds * count / timed, run(0) if work == "gradient" and timed < count else checks[-1])


if __name__ == "__main__":
    for each in cases():
        measure(each, univariate=True)
        if "1000_" not in each:  # a batch takes seconds to check, and one series shows which setting is quicker
            measure(each, univariate=False)
