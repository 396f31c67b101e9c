"""BlackJAX's adaptive tempering in float64, compiled beforehand. Its moves are Hamiltonian, with the particles'
covariance as the inverse mass, and two of them a stage, of two leapfrog steps each."""

from typing import Any

import blackjax
import jax
import jax.numpy as jnp
from blackjax.smc import extend_params, resampling, tempered
from suite_peer import cases, least_seconds, report, shared

jax.config.update("jax_enable_x64", True)


def main(case: str) -> None:
    x = jnp.asarray(shared(case))

    def stage(carry: Any) -> Any:
        key, state, log_evidence = carry
        key, own = jax.random.split(key)
        settings = {"step_size": 0.65, "inverse_mass_matrix": jnp.cov(state.particles.T, aweights=state.weights) * 0.8}
        smc = blackjax.adaptive_tempered_smc(
            lambda w: jax.scipy.stats.norm.logpdf(w, 0, 2).sum(),
            lambda w: jax.nn.log_sigmoid(x @ w).sum(),
            lambda *given, **named: blackjax.hmc.build_kernel()(*given, num_integration_steps=2, **named),
            blackjax.hmc.init,
            extend_params(settings),
            resampling.systematic,
            0.5,
            num_mcmc_steps=2,
        )
        state, info = smc.step(own, state)
        return key, state, log_evidence + info.log_likelihood_increment

    @jax.jit
    def run(key: Any) -> Any:
        key, own = jax.random.split(key)
        start = tempered.init(2 * jax.random.normal(own, (2000, x.shape[1])))
        return jax.lax.while_loop(lambda carry: carry[1].tempering_param < 1, stage, (key, start, 0.0))[2]

    results: list[float] = []
    seconds = least_seconds(lambda: results.append(float(run(jax.random.key(len(results))))))
    report(case, seconds, sum(results) / len(results))


if __name__ == "__main__":
    for name in cases():
        main(name)
