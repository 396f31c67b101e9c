"""Runs each exported NAME.pt in a folder, and compares it with NAME.expected, which holds what `predict` gave."""

import sys
from pathlib import Path

import torch


def check(path: Path) -> None:
    model = torch.jit.load(str(path), map_location="cpu")
    for x, y, mean, variance, log_prob in torch.jit.load(str(path.with_suffix(".expected"))).cases:
        actual = (*model(x), model.log_prob(x, y))
        torch.testing.assert_close(actual, (mean, variance, log_prob), rtol=1e-8, atol=1e-8)
        torch.testing.assert_close(model.sample(x, 2).shape, (2, *mean.shape))


def main() -> int:
    paths = sorted(Path(sys.argv[1]).glob("*.pt"))
    failures = 0
    for path in paths:
        try:
            check(path)
        except (AssertionError, RuntimeError, torch.jit.Error) as error:
            failures += 1
            print(f"{path.name}: {error}")
    print(f"PyTorch {torch.__version__}: {len(paths) - failures} of {len(paths)} files agree")
    return 0 if paths and failures == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
