"""NumPyro's NUTS in float64. Warm-up and sampling are one program, compiled beforehand, with a device a chain."""

import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from mcmc_peer import Array, Job, Run, measure
from numpyro import distributions as dist
from numpyro import sample
from numpyro.infer import NUTS


def tadpoles(density: Array, surv: Array) -> None:
    a, s = sample("a", dist.Normal(0, 1.5)), sample("s", dist.Exponential(1))
    logits = sample("logits", dist.Normal(a, s).expand(surv.shape))
    numpyro.factor("surv", surv * logits - density * jax.nn.softplus(logits))


def eight_schools(y: Array, sigma: Array) -> None:
    mu, tau = sample("mu", dist.Normal(0, 5)), sample("tau", dist.HalfCauchy(5))
    theta = numpyro.deterministic("theta", mu + tau * sample("eta", dist.Normal().expand(y.shape)))
    sample("y", dist.Normal(theta, sigma), obs=y)


def kidiq(mom_iq: Array, kid_score: Array) -> None:
    beta = sample("beta", dist.ImproperUniform(dist.constraints.real, (), (2,)))
    sample("y", dist.Normal(beta[0] + beta[1] * mom_iq, sample("sigma", dist.HalfCauchy(2.5))), obs=kid_score)


def autoregression(lags: Array, y: Array) -> None:
    alpha, beta = sample("alpha", dist.Normal(0, 10)), sample("beta", dist.Normal(0, 10).expand(lags.shape[1:]))
    sample("y", dist.Normal(alpha + lags @ beta, sample("sigma", dist.HalfCauchy(2.5))), obs=y)


def mixture(y: Array) -> None:
    mu = sample("mu", dist.ImproperUniform(dist.constraints.ordered_vector, (), (2,)))
    numpyro.factor("mu_prior", dist.Normal(0, 2).log_prob(mu))
    sigma, theta = sample("sigma", dist.HalfNormal(2).expand([2])), sample("theta", dist.Beta(5, 5))
    low, high = (dist.Normal(mu[k], sigma[k]).log_prob(y) for k in range(2))
    numpyro.factor("y", jnp.logaddexp(jnp.log(theta) + low, jnp.log1p(-theta) + high))


def gp(x: Array, y: Array) -> None:
    rho, alpha = sample("rho", dist.Gamma(25, 4)), sample("alpha", dist.HalfNormal(2))
    noise = sample("sigma", dist.HalfNormal(1)) * np.eye(len(x))
    covariance = alpha**2 * jnp.exp(-0.5 * (x[:, None] - x) ** 2 / rho**2) + noise
    sample("y", dist.MultivariateNormal(0, covariance), obs=y)


def logistic(x: Array, y: Array) -> None:
    alpha, beta = sample("alpha", dist.Normal(0, 2.5)), sample("beta", dist.Normal(0, 2.5).expand(x.shape[1:]))
    sample("y", dist.Bernoulli(logits=alpha + x @ beta), obs=y)


MODELS: list[Callable[..., None]] = [tadpoles, eight_schools, kidiq, autoregression, mixture, gp, logistic]


def prepare(job: Job) -> Run:
    (model,) = (model for model in MODELS if model.__name__ == job.case)
    kernel = NUTS(model, dense_mass=job.dense)

    def chain(key: jax.Array) -> object:
        def step(state: numpyro.infer.hmc.HMCState, _: None) -> tuple[object, object]:
            state = kernel.sample(state, (), job.data)
            return state, state.z

        _, points = jax.lax.scan(step, kernel.init(key, job.warmup, None, (), job.data), length=job.warmup + job.draws)
        return jax.vmap(kernel.postprocess_fn((), job.data))(jax.tree.map(lambda z: z[job.warmup :], points))

    def keys(seed: int) -> jax.Array:
        return jax.random.split(jax.random.PRNGKey(seed), job.chains)

    program = jax.pmap(chain).lower(keys(0)).compile()

    def run(seed: int) -> tuple[float, dict[str, Array]]:
        chain_keys = jax.block_until_ready(keys(seed))
        start = time.perf_counter()
        draws = jax.block_until_ready(program(chain_keys))
        return time.perf_counter() - start, jax.tree.map(np.asarray, draws)

    return run


if __name__ == "__main__":
    numpyro.set_host_device_count(4)
    numpyro.enable_x64()
    numpyro.enable_validation(False)
    measure(prepare)
