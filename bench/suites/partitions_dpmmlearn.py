"""dpmmlearn's Gibbs sampler for a Dirichlet process mixture, under Credence's default prior.

Only in one dimension: its NormInvWish takes one matrix both as the scale and as its inverse.
"""

from dpmmlearn import DPMM
from dpmmlearn.probability import NormInvChi2
from sklearn.metrics import adjusted_rand_score
from suite_peer import cases, least_seconds, report, shared


def run(case: str) -> None:
    points = shared(f"{case}_points")[:, 0]
    prior = NormInvChi2(points.mean(), 0.05, points.var() / 25 / 3, 3)
    model = DPMM(prior, 1, max_iter=int(shared(f"{case}_iterations")), verbose=False)
    report(case, least_seconds(lambda: model.fit(points)), adjusted_rand_score(shared(f"{case}_truth"), model.labels_))


if __name__ == "__main__":
    for name in cases():
        if name.startswith("fit"):
            run(name)
