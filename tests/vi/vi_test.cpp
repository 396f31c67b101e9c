#include <credence/credence.h>

#include <sstream>

#include "support/expect.h"

namespace credence::test {
namespace {

using surrogates::Handle;
using testing::Contains;
using testing::HasSubstr;

ViOptions seeded(uint64_t seed = 0) { return ViOptions().generator(make_generator(seed)); }
Tensor normals(at::IntArrayRef shape, uint64_t seed) { return at::randn(shape, make_generator(seed), at::kDouble); }

/// A normal target whose evidence is e^-7.
Posterior normal_target(const Tensor& mean, const Tensor& covariance) {
  const Distribution target = dist::MultivariateNormalTriL(mean, at::linalg_cholesky(covariance));
  return {[target](const Tensor& x) { return target.log_prob(x) - 7; }, at::zeros_like(mean)};
}

Tensor equicorrelated(const Tensor& scales, double correlation) {
  return (correlation + (1 - correlation) * at::eye(scales.numel(), at::kDouble)) * scales.outer(scales);
}

Posterior small_target() { return normal_target(at::tensor({1.0, -2.0}), equicorrelated(at::tensor({0.5, 2.0}), 0.6)); }

std::vector<Handle> one_of_each() {
  seed(0);
  return {surrogates::PointMass(), surrogates::MeanField(), surrogates::FullCovariance(), surrogates::LowRank(1),
          surrogates::Flow()};
}

TEST(Vi, MeanFieldFindsItsKnownOptimumInAnyUnits) {
  const Tensor scales = at::logspace(-5, 5, 12, 10, at::kDouble);
  const Tensor covariance = equicorrelated(scales, 0.5);
  const Tensor mean = 300 * scales * normals({12}, 1);
  const surrogates::MeanField surrogate;
  const ViResult result = vi(normal_target(mean, covariance), surrogate, seeded());
  // The optimum has the target's mean, and the diagonal of its precision.
  const Tensor conditional = equicorrelated(at::ones_like(scales), 0.5).inverse().diagonal().rsqrt();
  const Distribution fitted = surrogate->distribution();
  EXPECT_TRUE(close((fitted.mean() - mean) / scales, at::zeros({12}), 0.02));
  EXPECT_TRUE(close(fitted.stddev() / scales, conditional, 0.03));
  const double gap = (equicorrelated(at::ones_like(scales), 0.5).logdet() / 2 - conditional.log().sum()).item<double>();
  EXPECT_NEAR(result.elbo, -7 - gap, 4 * result.elbo_error);
  EXPECT_NEAR(result.losses.slice(0, -500).mean().item<double>(), 7 + gap, 0.2);
  EXPECT_EQ(result["x"].sizes(), at::IntArrayRef({1, 2000, 12}));
  EXPECT_GT(result.replay.replayed, 5900);
}

TEST(Vi, StartsWellOnALongChainFarAway) {
  const Tensor units = at::logspace(-3, 3, 200, 10, at::kDouble);
  const Tensor centre = 50 * normals({200}, 1);
  const auto chain = [&](const Tensor& x) {
    const Tensor u = x / units - centre;
    return -(u[0].square() + (u.slice(0, 1) - 0.9 * u.slice(0, 0, -1)).square().sum() / 0.19) / 2;
  };
  for (uint64_t seed = 0; seed < 3; ++seed) {
    surrogates::MeanField surrogate;
    surrogate->build(Posterior(chain, at::zeros_like(units)),
                     surrogates::StartOptions().generator(make_generator(seed)));
    EXPECT_TRUE(close(surrogate->origin / units - centre, at::zeros_like(units), 0.3));
    EXPECT_LT((surrogate->unit / units / std::sqrt(0.19 / 1.81)).log().abs().max().item<double>(), 2);
  }
}

TEST(Vi, RicherNormalsRecoverANarrowRidge) {
  const Tensor scales = at::logspace(-3, 3, 10, 10, at::kDouble);
  const Tensor covariance = equicorrelated(scales, 0.995);
  const Posterior posterior = normal_target(20 * scales, covariance);
  for (const Handle& surrogate : {Handle(surrogates::FullCovariance()), Handle(surrogates::LowRank(2))}) {
    const ViResult result = vi(posterior, surrogate, seeded());
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_NEAR(result.elbo, -7, 0.02);
    EXPECT_TRUE(close(surrogate->distribution().covariance() / covariance, at::ones({10, 10}), 0.05));
  }
  const ViResult too_narrow = vi(posterior, seeded());
  EXPECT_GT(too_narrow.pareto_k, 0.7);
  EXPECT_THAT((std::ostringstream() << too_narrow).str(), HasSubstr("should not be trusted:\n- Pareto k"));
}

TEST(Vi, AFlowFollowsAFunnel) {
  const Joint funnel([](Trace& t) {
    t.sample("x", dist::Sample(dist::Normal(0.0, t.sample("scale", dist::LogNormal(0.0, 1.0))), {2}));
  });
  seed(0);
  const ViResult flow = vi(funnel.pin({}), surrogates::Flow(), seeded().samples(8));
  EXPECT_NEAR(flow.elbo, 0, 0.05);
  EXPECT_NEAR(flow["scale"].log().std().item<double>(), 1, 0.1);
  // The best mean-field fit has variance 1 / 5 for the log scale, and a bound of -log(5) / 2.
  const ViResult normal = vi(funnel.pin({}), seeded());
  EXPECT_NEAR(normal["scale"].log().std().item<double>(), std::sqrt(0.2), 0.04);
  EXPECT_NEAR(normal.elbo, -std::log(5) / 2, 4 * normal.elbo_error);
}

TEST(Vi, TrustsANearlyExactFit) {
  // The log of a gamma variable has one tail heavier than a normal's, which k sees however little mass it holds.
  const Joint model([](Trace& t) { t.sample("rate", dist::Sample(dist::Gamma(200.0, 2.0), {3})); });
  double highest_k = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const ViResult result = vi(model.pin({}), seeded(seed));
    EXPECT_TRUE(result.is_reliable()) << result;
    EXPECT_TRUE(close(result["rate"].mean(1), at::full({1, 3}, 100.0), 0.007));
    highest_k = std::max(highest_k, result.pareto_k);
  }
  EXPECT_GT(highest_k, 0.7);
}

TEST(Vi, APointMassIncludesTheJacobian) {
  const Joint model([](Trace& t) { t.sample("rate", dist::Gamma(3.0, 2.0)); });
  const ViResult result = vi(model.pin({}), surrogates::PointMass(), seeded());
  EXPECT_TRUE(close(result["rate"], at::full({1, 1}, 1.5), 1e-3));
  EXPECT_NEAR(result.elbo, find_map(model.pin({}), MapOptions().jacobian(true)).log_density, 1e-5);
  EXPECT_TRUE(result.is_reliable());

  const surrogates::PointMass point;
  torch::optim::LBFGS searcher(point->parameters(), torch::optim::LBFGSOptions().line_search_fn("strong_wolfe"));
  EXPECT_NEAR(vi(model.pin({}), point, searcher, seeded().adapt(false).steps(3))["rate"].item<double>(), 1.5, 1e-4);
}

TEST(Vi, MinibatchesReachTheFullPosterior) {
  constexpr int64_t kRows = 20'000;
  const Tensor x = normals({kRows, 3}, 1) * at::tensor({1.0, 100.0, 0.01});
  const Tensor y = x.mv(at::tensor({2.0, -0.3, 50.0})) + normals({kRows}, 2);
  for (const auto dtype : {at::kDouble, at::kFloat}) {
    const Joint model([design = x.to(dtype)](Trace& t) {
      const Tensor beta = t.sample("beta", dist::Normal(at::zeros({3}, design.options()), 100));
      const Rows rows = t.rows(design.size(0));
      t.sample("y", dist::Normal(rows(design).mv(beta), 1), rows);
    });
    const surrogates::MeanField surrogate;
    const ViResult result = vi(model.pin({{"y", y.to(dtype)}}), surrogate, seeded().batch_size(128).draws(300));
    const Tensor covariance = (x.t().mm(x) + at::eye(3, at::kDouble) / 1e4).inverse();
    const Tensor spread = covariance.diagonal().sqrt();
    const Distribution fitted = surrogate->distribution();
    EXPECT_TRUE(close((fitted.mean() - covariance.mv(x.t().mv(y))) / spread, at::zeros({3}), 0.25));
    EXPECT_TRUE(close(fitted.stddev() / spread, at::ones({3}), 0.03));
    EXPECT_EQ(result.losses.numel(), 20 * (kRows / 128));
    EXPECT_EQ(result.replay.eager_reason, "");
  }
}

TEST(Vi, SamplesThatShareAMinibatchAreAveraged) {
  // Every batch gives the same likelihood, so batching must change nothing, however the samples are grouped.
  const Joint model(
      [](Trace& t) { t.sample("y", dist::Normal(0.0, t.sample("scale", dist::Exponential(1.0))), t.rows(30)); });
  const Posterior posterior = model.pin({{"y", at::ones({30}, at::kDouble)}});
  for (const int64_t samples : {5, 6, 8}) {
    const auto options = [=] { return seeded().steps(1).samples(samples).adapt(false).draws(3); };
    const ViResult whole = vi(posterior, options());
    const ViResult batched = vi(posterior, options().batch_size(7));
    EXPECT_TRUE(close(batched.losses, whole.losses));
    EXPECT_TRUE(close(batched["scale"], whole["scale"]));
  }
}

TEST(Vi, EachSurrogateKeepsItsContract) {
  const Posterior posterior = small_target();
  const std::filesystem::path path = testing::TempDir() + fmt::format("credence_surrogate_{}", getpid());
  const std::vector<Handle> fresh = one_of_each();
  size_t index = 0;
  for (const Handle& surrogate : one_of_each()) {
    SCOPED_TRACE(type_name(surrogate.module()));
    vi(posterior, surrogate, seeded().steps(70).samples(3).draws(10));
    const Tensor noise = normals({5, surrogate->noise_size()}, 1);
    const Draw before = surrogate->transform(noise);
    const auto expect_same = [&](const surrogates::Surrogate& other) {
      EXPECT_TRUE(close(other.transform(noise).value, before.value));
      EXPECT_TRUE(close(other.transform(noise).log_prob, before.log_prob));
    };
    EXPECT_TRUE(close(surrogate->distribution().log_prob(before.value), before.log_prob, 1e-8));
    surrogate->recentre();
    expect_same(*surrogate);
    const auto copy = std::dynamic_pointer_cast<surrogates::Surrogate>(surrogate.module().clone());
    save(surrogate.module(), path);
    vi(posterior, surrogate, seeded().steps(5).draws(10));
    expect_same(*copy);
    const Handle& loaded = fresh[index++];
    load(loaded.module(), path);
    expect_same(*loaded);
    EXPECT_EQ(vi(posterior, loaded, seeded().steps(0)).elbo, vi(posterior, copy, seeded().steps(0)).elbo);
  }
  std::filesystem::remove(path);
}

TEST(Vi, ReplayChangesNothing) {
  const Posterior posterior = small_target();
  const std::vector<Handle> eager = one_of_each();
  auto next_eager = eager.begin();
  const std::vector<Handle> replayed = one_of_each();
  const Tensor global_state = at::detail::getDefaultCPUGenerator().get_state();
  for (const Handle& surrogate : replayed) {
    const auto options = [] { return seeded().steps(60).samples(3).draws(5).adapt(false); };
    const ViResult fast = vi(posterior, surrogate, options());
    const ViResult slow = vi(posterior, *next_eager++, options().replay(Replay::kNo));
    EXPECT_TRUE(close(fast.losses, slow.losses, 1e-6));
    EXPECT_TRUE(close(fast["x"], slow["x"], 1e-6));
    EXPECT_GT(fast.replay.replayed, 0);
    EXPECT_EQ(slow.replay.replayed, 0);
  }
  EXPECT_TRUE(at::equal(global_state, at::detail::getDefaultCPUGenerator().get_state()));
}

TEST(Vi, AModelThatReplayWouldGetWrongRunsEagerly) {
  // The branch leaves no trace in a recording, and is taken only far from the start.
  const auto density = [](const Tensor& x) {
    return -(x - (*x.const_data_ptr<double>() > 5 ? 10 : 8)).square().sum() / 2;
  };
  const ViResult result = vi(Posterior(density, at::zeros({1}, at::kDouble)),
                             seeded().adapt(false).learning_rate(0.3).steps(300).draws(200));
  EXPECT_NEAR(result["x"].mean().item<double>(), 10, 0.3);
  EXPECT_THAT(result.replay.eager_reason, HasSubstr("done again"));
}

TEST(Vi, TakesAnyOptimizerOrLoop) {
  const Posterior posterior = small_target();
  const surrogates::FullCovariance by_sgd;
  torch::optim::SGD sgd(by_sgd->parameters(), 0.03);
  EXPECT_NEAR(vi(posterior, by_sgd, sgd, seeded().steps(600)).elbo, -7, 1e-3);

  surrogates::FullCovariance by_loop;
  torch::optim::Adam adam(by_loop->parameters(), 0.02);
  EXPECT_TRUE(throws([&] { elbo(posterior, by_loop); }, {"build(posterior)"}));
  by_loop->build(posterior, surrogates::StartOptions().search(false));
  const auto options = ElboOptions().samples(2).generator(make_generator(0));
  auto step = compile(adam, [&] { return -elbo(posterior, by_loop, options); });
  for (int i = 0; i < 1500; ++i) step();
  EXPECT_GT(step.report().replayed, 1400);
  EXPECT_NEAR(elbo(posterior, by_loop, options).item<double>(), -7, 0.2);
  EXPECT_TRUE(close(by_loop->distribution().mean(), at::tensor({1.0, -2.0}), 0.05));
}

class LogisticImpl : public Copyable<LogisticImpl, surrogates::Surrogate> {
 public:
  LogisticImpl() { LogisticImpl::reset(); }
  void reset() override { declare_frame(); }
  [[nodiscard]] Distribution distribution() const override {
    return dist::Independent(dist::Logistic(origin + unit * loc.value(), unit * log_scale.value().exp()), 1);
  }

 private:
  [[nodiscard]] Draw standardised_draws(const Tensor& noise) const override {
    const dist::Logistic each(loc.value(), log_scale.value().exp());
    const Tensor value = each.quantile(at::special_ndtr(noise));
    return {value, each.log_prob(value).sum(1)};
  }
};

TEST(Vi, TakesAUsersSurrogateAndReachesAModelsTensors) {
  const Tensor centre = at::full({}, 3.0, at::kDouble).requires_grad_();
  const Posterior posterior = Joint([&](Trace& t) { t.sample("x", dist::Logistic(centre, 2.0)); }).pin({});
  const auto surrogate = std::make_shared<LogisticImpl>();
  const ViResult result = vi(posterior, surrogate, seeded().steps(400).samples(16));
  EXPECT_NEAR(result.elbo, 0, 0.01);
  EXPECT_GT(result.replay.replayed, 6000);

  // The slope of this log density in its centre is tanh((x - centre) / 4) / 2.
  surrogates::PointMass point;
  point->build(at::full({1}, 5.0), at::ones({1}));
  elbo(posterior, point).backward();
  EXPECT_NEAR(centre.grad().item<double>(), std::tanh(0.5) / 2, 1e-12);
}

TEST(Vi, AStartThatClimbsASpikeIsDrawnAgain) {
  // A mode at (-1, 0), and a ridge along b = 1 that rises and narrows without end as a grows.
  const Joint model([](Trace& t) {
    const Tensor a = t.flat("a");
    const Tensor b = t.flat("b");
    t.factor("f", at::logaddexp(3 - (a + 1).square() - b.square(), 2 * a - ((b - 1) * a.exp()).square()));
  });
  const Posterior posterior = model.pin({});
  int spikes = 0;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    surrogates::MeanField surrogate;
    surrogate->build(posterior, surrogates::StartOptions().generator(make_generator(seed)));
    EXPECT_NEAR(surrogate->origin[0].item<double>(), -1, 0.5) << seed;
    // The same first start, with no other to turn to.
    const at::Generator generator = make_generator(seed);
    const Posterior fixed = posterior.starting_at(posterior.constrain(posterior.start(generator)));
    try {
      surrogate->build(fixed, surrogates::StartOptions().generator(generator));
      spikes += surrogate->unit.min().item<double>() < 1e-5 ? 1 : 0;
    } catch (const NumericalError& error) {
      EXPECT_THAT(error.what(), HasSubstr("no width along"));
      ++spikes;
    }
  }
  EXPECT_GT(spikes, 0);
}

TEST(Vi, SaysWhatWentWrong) {
  const Posterior far = normal_target(at::tensor({0.0, 500.0}), at::eye(2, at::kDouble));
  EXPECT_THAT(vi(far, seeded().adapt(false).steps(300)).warnings(), Contains(HasSubstr("still rising along x[1]")));
  const Posterior cut([](const Tensor& x) { return (x.sqrt() * 0 - (x - 2).square() / 2).sum(); },
                      at::ones({1}, at::kDouble));
  EXPECT_THAT(vi(cut, seeded().steps(1000)).warnings(),
              testing::IsSupersetOf({HasSubstr("steps were left out"), HasSubstr("no density")}));

  const Posterior posterior = small_target();
  EXPECT_TRUE(throws([&] { vi(posterior, seeded().samples(0)); }, {"samples is 0"}));
  EXPECT_TRUE(throws([&] { vi(posterior, seeded().batch_size(4)); }, {"Trace::rows"}));
  surrogates::MeanField surrogate;
  torch::optim::Adam stranger({at::zeros({3}).requires_grad_()});
  EXPECT_TRUE(throws([&] { vi(posterior, surrogate, stranger); }, {"[3]", "not the surrogate's"}));
  EXPECT_TRUE(throws([&] { vi(cut, surrogate); }, {"built for 2", "has 1"}));
  surrogate->build(at::full({1}, -50.0), at::ones({1}));
  EXPECT_TRUE(throws([&] { vi(cut, surrogate); }, {"not finite in 200 steps"}));
}

}  // namespace
}  // namespace credence::test
