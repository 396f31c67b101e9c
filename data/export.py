"""Regenerates the CSV files in this folder. Needs NumPy, scikit-learn, and R with the packages named below."""

import subprocess
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

FOLDER = Path(__file__).resolve().parent
R_FRAMES = {
    "faithful": "datasets::faithful",
    "motor": "boot::motor",
    "danish_fire": "setNames(fExtremes::danishClaims, c('date', 'loss'))",
    "pima_train": "MASS::Pima.tr",
    "pima_test": "MASS::Pima.te",
    "reedfrogs": "emdbook::ReedfrogPred",
    "sitka": "MASS::Sitka",
    "veteran": "survival::veteran",
    "air_passengers": (
        "data.frame(month = sprintf('%d-%02d', rep(1949:1960, each = 12), 1:12), passengers = c(AirPassengers))"
    ),
    "galaxies": "data.frame(velocity = replace(MASS::galaxies, 78, 26960))",
    "quakes": "datasets::quakes[c('long', 'lat', 'mag', 'stations', 'depth')]",
}


def from_r(frame: str) -> str:
    """A data frame, as R prints it."""
    script = f"write.csv({frame}, row.names = FALSE, quote = FALSE)"
    return subprocess.run(["Rscript", "-e", script], check=True, stdout=subprocess.PIPE, text=True).stdout


def digits() -> str:
    """64 pixels in row order, then the label."""
    pixels, labels = load_digits(return_X_y=True)
    header = [f"pixel{index}" for index in range(pixels.shape[1])] + ["label"]
    rows = np.column_stack([pixels, labels]).astype(int).tolist()
    return "".join(",".join(map(str, row)) + "\n" for row in [header, *rows])


def spiral() -> str:
    """Two and a half turns of the Archimedean spiral r = angle / 20, with Gaussian noise."""
    count = 1000
    random = np.random.RandomState(42)
    angle = random.random_sample(count) * 5 * np.pi
    curve = angle * np.array([np.cos(angle), np.sin(angle)]) / 20
    points = curve + 0.02 * random.standard_normal((2, count))
    return "x,y\n" + "".join(f"{x!r},{y!r}\n" for x, y in points.T.tolist())


if __name__ == "__main__":
    for name, frame in R_FRAMES.items():
        (FOLDER / f"{name}.csv").write_text(from_r(frame))
    for table in (digits, spiral):
        (FOLDER / f"{table.__name__}.csv").write_text(table())
