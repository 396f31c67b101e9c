"""Times NumPyro's distributions under jax.jit, without checks of their arguments."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from family_rows import Make, Row, answer_rows, least_microseconds
from numpyro import distributions as d

numpyro.enable_validation(False)

ALIKE = """Normal Uniform Exponential Gamma InverseGamma Chi2 Beta Kumaraswamy Laplace Logistic Cauchy StudentT
HalfNormal LogNormal Gumbel VonMises Dirichlet Poisson MatrixNormal"""


def symmetrised(matrix: Any) -> Any:
    return (matrix + matrix.mT) / 2


def mapped(base: Any, transform: Any) -> Any:
    return d.TransformedDistribution(base, transform)


FAMILIES: dict[str, Make] = {
    **{name: getattr(d, name) for name in ALIKE.split()},
    "HalfCauchy": lambda loc, scale: mapped(d.HalfCauchy(scale), d.transforms.AffineTransform(loc, 1)),
    "Weibull": lambda concentration, scale: d.Weibull(scale, concentration),
    "Pareto": lambda concentration, scale: d.Pareto(scale, concentration),
    "LogitNormal": lambda loc, scale: mapped(d.Normal(loc, scale), d.transforms.SigmoidTransform()),
    "TruncatedNormal": lambda loc, scale, low, high: d.TruncatedNormal(loc, scale, low=low, high=high),
    "Bernoulli": d.BernoulliLogits,
    "Categorical": d.CategoricalLogits,
    "Geometric": d.GeometricLogits,
    "Binomial": lambda count, logits: d.BinomialLogits(logits, count.astype(int)),
    "BetaBinomial": lambda count, a, b: d.BetaBinomial(a, b, count.astype(int)),
    "NegativeBinomial": d.NegativeBinomialLogits,
    "RelaxedBernoulli": d.RelaxedBernoulliLogits,
    "MultivariateNormalTriL": lambda loc, lower: d.MultivariateNormal(loc, scale_tril=lower),
    "MultivariateNormalDiag": lambda loc, scale: d.Normal(loc, scale).to_event(1),
    "MultivariateNormalFullCovariance": lambda loc, c: d.MultivariateNormal(loc, symmetrised(c)),
    "MultivariateNormalFromPrecision": lambda loc, p: d.MultivariateNormal(loc, precision_matrix=symmetrised(p)),
    "MultivariateNormalDiagPlusLowRankCovariance": lambda loc, diag, u: d.LowRankMultivariateNormal(loc, u, diag),
    "MultivariateStudentT": d.MultivariateStudentT,
    "WishartTriL": lambda df, lower: d.Wishart(df, scale_tril=lower),
    "LKJ": lambda concentration: d.LKJ(4, concentration),
    "CholeskyLKJ": lambda concentration: d.LKJCholesky(4, concentration),
    "Independent": lambda loc, scale: d.Normal(loc, scale).to_event(1),
    "MixtureSameFamily": lambda w, loc, scale: d.MixtureSameFamily(d.CategoricalLogits(w), d.Normal(loc, scale)),
    "Transformed": lambda loc, scale: mapped(d.Normal(loc, scale), d.transforms.ExpTransform()),
}


def log_prob(make: Make, parameters: list[Any], point: Any) -> Any:
    def evaluate(values: list[Any], x: Any) -> Any:
        law = make(*values)
        return law.log_prob(x.astype(int) if law.support.is_discrete else x)

    return jax.jit(evaluate)(parameters, point)


def measure(make: Make, arrays: list[Any], row: Row) -> float:
    parameters = [jnp.asarray(array) for array in arrays]
    sample = jax.jit(lambda key, values: make(*values).sample(key))
    key = jax.random.key(0)
    if row["operation"] == "sample":
        return least_microseconds(lambda: sample(key, parameters).block_until_ready())
    value = sample(key, parameters)
    free = tuple(1 + i for i in range(len(parameters)) if i not in row["fixed"])
    both = jax.jit(jax.value_and_grad(lambda x, *values: make(*values).log_prob(x).sum(), free))
    return least_microseconds(lambda: jax.block_until_ready(both(value, *parameters)))


if __name__ == "__main__":
    answer_rows(FAMILIES, log_prob, measure)
