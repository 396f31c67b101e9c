"""Times torch.distributions, with its defaults, which check arguments as ours do."""

from typing import Any

import torch
from family_rows import Make, Row, answer_rows, least_microseconds
from torch import distributions as d

ALIKE = """Normal Uniform Exponential Gamma InverseGamma Chi2 Beta Kumaraswamy Laplace Cauchy StudentT HalfNormal
LogNormal Gumbel GeneralizedPareto FisherSnedecor VonMises Dirichlet Poisson"""


def symmetrised(matrix: Any) -> Any:
    return (matrix + matrix.mT) / 2


def by_logits(family: Any) -> Make:
    return lambda *parameters: family(*parameters[:-1], logits=parameters[-1])


BY_LOGITS = """Bernoulli Categorical ContinuousBernoulli Binomial Geometric NegativeBinomial OneHotCategorical
OneHotCategoricalStraightThrough"""

FAMILIES: dict[str, Make] = {
    **{name: getattr(d, name) for name in ALIKE.split()},
    **{name: by_logits(getattr(d, name)) for name in BY_LOGITS.split()},
    "HalfCauchy": lambda loc, scale: d.TransformedDistribution(d.HalfCauchy(scale), d.AffineTransform(loc, 1)),
    "Weibull": lambda concentration, scale: d.Weibull(scale, concentration),
    "Pareto": lambda concentration, scale: d.Pareto(scale, concentration),
    "LogitNormal": lambda loc, scale: d.TransformedDistribution(d.Normal(loc, scale), d.SigmoidTransform()),
    "Multinomial": lambda count, logits: d.Multinomial(int(count.flatten()[0]), logits=logits),
    "RelaxedBernoulli": by_logits(d.RelaxedBernoulli),
    "RelaxedOneHotCategorical": lambda t, logits: d.RelaxedOneHotCategorical(t.flatten()[0], logits=logits),
    "MultivariateNormalTriL": lambda loc, lower: d.MultivariateNormal(loc, scale_tril=lower.tril()),
    "MultivariateNormalDiag": lambda loc, scale: d.Independent(d.Normal(loc, scale), 1),
    "MultivariateNormalFullCovariance": lambda loc, c: d.MultivariateNormal(loc, symmetrised(c)),
    "MultivariateNormalFromPrecision": lambda loc, p: d.MultivariateNormal(loc, precision_matrix=symmetrised(p)),
    "MultivariateNormalDiagPlusLowRankCovariance": lambda loc, diag, u: d.LowRankMultivariateNormal(loc, u, diag),
    "WishartTriL": lambda df, lower: d.Wishart(df, scale_tril=lower.tril()),
    "CholeskyLKJ": lambda concentration: d.LKJCholesky(4, concentration),
    "Independent": lambda loc, scale: d.Independent(d.Normal(loc, scale), 1),
    "MixtureSameFamily": lambda w, loc, scale: d.MixtureSameFamily(d.Categorical(logits=w), d.Normal(loc, scale)),
    "Transformed": lambda loc, scale: d.TransformedDistribution(d.Normal(loc, scale), d.ExpTransform()),
}


def log_prob(make: Make, parameters: list[Any], point: Any) -> Any:
    return make(*map(torch.tensor, parameters)).log_prob(torch.tensor(point))


def measure(make: Make, arrays: list[Any], row: Row) -> float:
    parameters = [torch.from_numpy(array) for array in arrays]
    if row["operation"] == "sample":
        return least_microseconds(lambda: make(*parameters).sample())
    value = make(*parameters).sample()
    free = [p.requires_grad_() for i, p in enumerate(parameters) if i not in row["fixed"]]
    return least_microseconds(
        lambda: torch.autograd.grad(make(*parameters).log_prob(value).sum(), free, allow_unused=True)
    )


if __name__ == "__main__":
    answer_rows(FAMILIES, log_prob, measure)
