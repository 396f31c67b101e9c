#pragma once

#include <credence/credence.h>
#include <credence/tables/read_table.h>

// The models of the nuts suite. Five are posteriors of the posteriordb collection, with simulated data of their shapes.
namespace credence::bench {

struct NutsModel {
  std::string name;
  std::string folder;   ///< in posteriordb, if it is there
  std::string checked;  ///< the variable whose first element's mean the peers must match
  Values (*simulate)();
  /// It may turn `data` into the form that the peers get.
  Posterior (*posterior)(Values& data);
};

inline Tensor noise(at::IntArrayRef shape) { return torch::randn(shape, torch::kDouble); }

inline Values tadpole_data() {
  const Table table = read_table(CREDENCE_DATA_DIR "/reedfrogs.csv");
  return {{"density", table.column("density")}, {"surv", table.column("surv")}};
}

inline Posterior tadpoles(Values& data) {
  const Joint model([density = data["density"]](Trace& t) {
    const Tensor a = t.sample("a", dist::Normal(0.0, 1.5));
    const Tensor s = t.sample("s", dist::Exponential(1.0));
    t.sample("surv", dist::Binomial(density, t.sample("logits", dist::Sample(dist::Normal(a, s), {density.size(0)}))));
  });
  return model.pin({{"surv", data["surv"]}});
}

inline Values school_data() {
  const Tensor sigma = torch::linspace(9, 18, 8, torch::kDouble);
  return {{"y", 8 + 0.8 * sigma * noise({8})}, {"sigma", sigma}};
}

inline Posterior eight_schools(Values& data) {
  const Joint model([sigma = data["sigma"]](Trace& t) {
    const Tensor mu = t.sample("mu", dist::Normal(0.0, 5.0));
    const Tensor tau = t.sample("tau", dist::HalfCauchy(0.0, 5.0));
    const Tensor eta = t.sample("eta", dist::Sample(dist::Normal(0.0, 1.0), {sigma.size(0)}));
    t.sample("y", dist::Normal(t.deterministic("theta", mu + tau * eta), sigma));
  });
  return model.pin({{"y", data["y"]}});
}

inline Values kidiq_data() {
  const Tensor iq = 100 + 15 * noise({434});
  return {{"mom_iq", iq}, {"kid_score", (26 + 0.6 * iq + 18 * noise({434})).round()}};
}

inline Posterior kidiq(Values& data) {
  const Joint model([iq = data["mom_iq"]](Trace& t) {
    const Tensor beta = t.flat("beta", {2});
    t.sample("y", dist::Normal(beta[0] + beta[1] * iq, t.sample("sigma", dist::HalfCauchy(0.0, 2.5))));
  });
  return model.pin({{"y", data["kid_score"]}});
}

inline constexpr int64_t kOrder = 5;

inline Values series_data() {
  const Tensor oldest_first = torch::tensor({-0.3, 0.0, 0.1, 0.4, 0.7}, torch::kDouble);
  const Tensor y = 0.15 * noise({200});
  for (int64_t t = kOrder; t < y.size(0); ++t) y[t].add_(y.slice(0, t - kOrder, t).dot(oldest_first));
  return {{"y", y}};
}

inline Posterior autoregression(Values& data) {
  data = {{"lags", data["y"].slice(0, 0, -1).unfold(0, kOrder, 1).flip(1)}, {"y", data["y"].slice(0, kOrder)}};
  const Joint model([lags = data["lags"]](Trace& t) {
    const Tensor alpha = t.sample("alpha", dist::Normal(0.0, 10.0));
    const Tensor beta = t.sample("beta", dist::Sample(dist::Normal(0.0, 10.0), {kOrder}));
    t.sample("y", dist::Normal(alpha + lags.mv(beta), t.sample("sigma", dist::HalfCauchy(0.0, 2.5))));
  });
  return model.pin({{"y", data["y"]}});
}

inline Values mixture_data() { return {{"y", noise({1000}) + 5.6 * (torch::rand({1000}) < 0.4) - 2.8}}; }

inline Posterior mixture(Values& data) {
  const Joint model([rows = data["y"].size(0)](Trace& t) {
    const Tensor mu = t.flat("mu", {2}, {.name = "ascending", .bijector = bijectors::Ascending()});
    t.factor("mu_prior", dist::Normal(0.0, 2.0).log_prob(mu));
    const Tensor sigma = t.sample("sigma", dist::Sample(dist::HalfNormal(2.0), {2}));
    const Tensor theta = t.sample("theta", dist::Beta(5.0, 5.0));
    const auto weights = dist::Categorical::from_probs(torch::stack({theta, 1 - theta}));
    t.sample("y", dist::Sample(dist::MixtureSameFamily(weights, dist::Normal(mu, sigma)), {rows}));
  });
  return model.pin({{"y", data["y"]}});
}

inline Values gp_data() { return {{"x", torch::linspace(-10, 10, 11, torch::kDouble)}, {"y", 3 + 1.4 * noise({11})}}; }

inline Posterior gp(Values& data) {
  const Joint model([x = data["x"]](Trace& t) {
    const Tensor rho = t.sample("rho", dist::Gamma(25.0, 4.0));
    const Tensor alpha = t.sample("alpha", dist::HalfNormal(2.0));
    const Tensor sigma = t.sample("sigma", dist::HalfNormal(1.0));
    const Tensor signal = alpha.square() * (-0.5 * (x.unsqueeze(1) - x).square() / rho.square()).exp();
    t.sample("y", dist::MultivariateNormalFullCovariance(0.0, signal + sigma * torch::eye(x.size(0), x.options())));
  });
  return model.pin({{"y", data["y"]}});
}

template <int64_t kRows>
Values logistic_data() {
  const Tensor x = noise({kRows, 10});
  return {{"x", x}, {"y", dist::Bernoulli(0.5 * x.mv(noise({10})) - 1).sample()}};
}

inline Posterior logistic(Values& data) {
  const Joint model([x = data["x"]](Trace& t) {
    const Tensor alpha = t.sample("alpha", dist::Normal(0.0, 2.5));
    t.sample("y", dist::Bernoulli(alpha + x.mv(t.sample("beta", dist::Sample(dist::Normal(0.0, 2.5), {x.size(1)})))));
  });
  return model.pin({{"y", data["y"]}});
}

inline std::vector<NutsModel> nuts_models() {
  return {{"tadpoles", "", "s", tadpole_data, tadpoles},
          {"eight_schools", "eight_schools_noncentered", "tau", school_data, eight_schools},
          {"kidiq", "kidiq-kidscore_momiq", "beta", kidiq_data, kidiq},
          {"autoregression", "arK", "beta", series_data, autoregression},
          {"mixture", "low_dim_gauss_mix", "theta", mixture_data, mixture},
          {"gp", "gp_regr", "rho", gp_data, gp},
          {"logistic:10007", "", "beta", logistic_data<10'007>, logistic},
          {"logistic", "", "beta", logistic_data<100'000>, logistic}};
}

}  // namespace credence::bench
