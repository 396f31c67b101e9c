"""Writes reference.h from statsmodels, with its exact diffuse start. Run it in the repository's root."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import statsmodels
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.statespace.structural import UnobservedComponents

AIR = np.log(np.loadtxt("data/air_passengers.csv", delimiter=",", skiprows=1, usecols=1))
GAPPED = AIR.copy()
GAPPED[[20, 21, 22, 23, 24, 100, 143]] = np.nan
TIME = np.arange(144 + 12)
REGRESSORS = np.column_stack([np.sin(0.3 * TIME), 1 + np.cos(0.11 * TIME)])
STEPS = [15, 22, 143]


def constant(name: str, values: Any) -> str:
    return f"inline const std::vector<double> k{name} = {{{', '.join(f'{x:.12g}' for x in np.ravel(values))}}};\n"


def outputs(name: str, model: Any, parameters: list[float], **future: Any) -> tuple[str, Any]:
    """The log-likelihood after step 14, which no diffuse convention touches; then means and variances."""
    model.ssm.tolerance = 0  # or it takes the covariances to have converged
    result = model.smooth(parameters, cov_type="none")
    ahead = result.get_forecast(12, **future)
    past = result.get_prediction()
    return (
        constant(f"{name}LogLikelihood", result.llf_obs[15:].sum())
        + constant(f"{name}Forecast", [ahead.predicted_mean[[0, 11]], ahead.var_pred_mean[[0, 11]]])
        + constant(f"{name}OneStep", [past.predicted_mean[STEPS], past.var_pred_mean[STEPS]]),
        result,
    )


def component(name: str, part: Any, kind: str = "smoothed") -> str:
    return constant(name, [part[kind][STEPS], part[f"{kind}_cov"][STEPS]])


def main() -> None:
    warnings.simplefilter("ignore")
    basic = UnobservedComponents(GAPPED, "lltrend", seasonal=12, use_exact_diffuse=True)
    text, result = outputs("Basic", basic, [0.012**2, 0.026**2, 0.002**2, 0.008**2])
    text += component("BasicLevel", result.level) + component("BasicSeason", result.seasonal)
    text += component("BasicSlope", result.trend) + component("BasicFilteredSlope", result.trend, "filtered")

    # Partial autocorrelations of 0.5 and -0.2 give the coefficients 0.6 and -0.2.
    waves = [{"period": 11.5, "harmonics": 3}]
    mixed = UnobservedComponents(
        GAPPED, "llevel", freq_seasonal=waves, autoregressive=2, exog=REGRESSORS[:144], use_exact_diffuse=True
    )
    parameters = [0.02**2, 0.03**2, 0.005**2, 0.04**2, 0.6, -0.2, 0.1, -0.05]
    more, result = outputs("Mixed", mixed, parameters, exog=REGRESSORS[144:])
    text += more + component("MixedAutoregressive", result.autoregressive)

    airline = SARIMAX(GAPPED, order=(1, 1, 1), seasonal_order=(1, 1, 1, 12), use_exact_diffuse=True)
    text += outputs("Sarima", airline, [0.3, -0.5, -0.2, -0.6, 0.04**2])[0]
    # Its intercept is the mean times 1 - sum(ar).
    drifting = SARIMAX(GAPPED, order=(2, 1, 2), trend="c", use_exact_diffuse=True)
    text += outputs("Arima", drifting, [0.01 * 0.6, 0.6, -0.2, -0.36, -0.1, 0.1**2])[0]

    differenced = SARIMAX(AIR, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12), simple_differencing=True)
    fitted = differenced.fit(disp=False, method="nm", maxiter=2000, xtol=1e-10, ftol=1e-12)
    text += constant("AirlineMaximum", [*fitted.params, fitted.llf])

    Path(__file__).with_suffix(".h").write_text(
        f"// Written by reference.py, from statsmodels {statsmodels.__version__}.\n"
        "#pragma once\n\n#include <vector>\n\n"
        f"namespace credence::test::statsmodels {{\n\n{text}\n}}  // namespace credence::test::statsmodels\n"
    )


if __name__ == "__main__":
    main()
