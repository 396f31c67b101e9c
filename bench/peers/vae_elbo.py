"""Trains the network of the `vae` example in PyTorch and prints its test ELBO per image, in nats."""

import argparse
import csv
import json
import statistics
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

SEEDS = range(5)
LATENTS = 8
HIDDEN = 128
BATCH = 64
EPOCHS = 200
TEST_DRAWS = 100


def read_images(path: Path) -> tuple[Tensor, Tensor]:
    """Returns the binarised training and test images; every fifth row is held out."""
    with path.open(newline="") as file:
        pixels = torch.tensor([[float(cell) for cell in row[:-1]] for row in list(csv.reader(file))[1:] if row])
    images = (pixels > pixels.max() / 2).float()
    held_out = torch.arange(len(images)) % 5 == 0
    return images[~held_out], images[held_out]


def elbo(encoder: nn.Module, decoder: nn.Module, images: Tensor) -> Tensor:
    """Mean over the images, with one draw each and the closed-form KL to N(0, I)."""
    mean, raw_scale = encoder(images).chunk(2, dim=-1)
    scale = functional.softplus(raw_scale)
    logits = decoder(mean + scale * torch.randn_like(mean))
    log_likelihood = -functional.binary_cross_entropy_with_logits(logits, images, reduction="sum")
    kl = (0.5 * (mean.square() + scale.square() - 1) - scale.log()).sum()
    per_image: Tensor = (log_likelihood - kl) / len(images)
    return per_image


def train_and_score(train: Tensor, test: Tensor, seed: int) -> float:
    torch.manual_seed(seed)
    pixels = train.shape[1]
    encoder = nn.Sequential(nn.Linear(pixels, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 2 * LATENTS))
    decoder = nn.Sequential(nn.Linear(LATENTS, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, pixels))
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], lr=1e-3)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(train)).split(BATCH):
            optimizer.zero_grad()
            (-elbo(encoder, decoder, train[rows])).backward()
            optimizer.step()
    with torch.no_grad():
        return statistics.fmean(elbo(encoder, decoder, test).item() for _ in range(TEST_DRAWS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="CSV with a header: the pixels, then a label")
    train, test = read_images(parser.parse_args().data)
    torch.set_num_threads(1)
    scores = []
    for seed in SEEDS:
        scores.append(train_and_score(train, test, seed))
        print(json.dumps({"seed": seed, "test_elbo": round(scores[-1], 3)}), flush=True)
    print(json.dumps({"median_test_elbo": round(statistics.median(scores), 3), "torch": torch.__version__}))


if __name__ == "__main__":
    main()
