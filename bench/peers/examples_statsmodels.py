"""The work of the air_passengers example, without its plots, in statsmodels. It prints the level's variance."""

from pathlib import Path

import numpy as np
from statsmodels.tsa.statespace.structural import UnobservedComponents

y = np.log(np.loadtxt(Path(__file__).parents[2] / "data/air_passengers.csv", delimiter=",", skiprows=1, usecols=1))
result = UnobservedComponents(y, "lltrend", seasonal=12).fit(disp=False, maxiter=200)
result.get_forecast(24).conf_int()
print(result.params[1])
