// Seconds for each step of variational inference: the least of three whole runs, recording and checks included, over
// their steps. Both sides use Adam at a fixed rate from the same start. The models are float32.
// The check is the mean loss of the last tenth of the steps.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include "suite.h"
#include "support/faithful_model.h"

namespace {

using namespace credence;

struct Fit {
  std::string name;
  std::function<surrogates::Handle()> surrogate;
  int64_t steps;
  int64_t samples;
  double tolerance;
  std::optional<int64_t> batch_size{};
};

void time_fits(const bench::Suite& suite, const Posterior& posterior, const std::vector<Fit>& fits) {
  for (const Fit& fit : fits) {
    if (!suite.wants(fit.name)) continue;
    suite.share(fit.name, at::tensor({fit.steps, fit.samples, fit.batch_size.value_or(0)}));
    double loss = 0;
    const double microseconds = bench::least_microseconds([&] {
      const surrogates::Handle surrogate = fit.surrogate();
      torch::optim::Adam optimizer(surrogate.module().parameters(), 0.01);
      auto options = ViOptions().steps(fit.steps).samples(fit.samples).batch_size(fit.batch_size);
      options.adapt(false).draws(1).check(false).progress(false).generator(make_generator(0));
      loss = vi(posterior, surrogate, optimizer, options).losses.slice(0, -fit.steps / 10).mean().item<double>();
    });
    bench::Suite::report({fit.name, 1e-6 * microseconds / static_cast<double>(fit.steps), loss, fit.tolerance,
                          fit.name.starts_with("faithful") ? 3.0 : 2.0});
  }
}

Posterior faithful(const bench::Suite& suite) {
  const Tensor raw = read_table(CREDENCE_DATA_DIR "/faithful.csv").matrix();
  const Tensor y = (raw - raw.mean(0)) / raw.std(0, /*unbiased=*/false);
  const Tensor loc = y.slice(0, 0, examples::kComponents);
  suite.share("faithful_y", y);
  const Values start{{"weights", 1.0 / examples::kComponents},
                     {"loc", loc},
                     {"scale", 1},
                     {"correlation_tril", at::eye(2, at::kDouble)}};
  return examples::mixture_model(y.size(0), at::kFloat).pin({{"y", y.to(at::kFloat)}}, start);
}

Posterior logistic(const bench::Suite& suite, int64_t total, int64_t columns) {
  const at::Generator generator = make_generator(0);
  const Tensor x = at::randn({total, columns}, generator);
  const Tensor y = at::bernoulli((x.mv(at::randn({columns}, generator)) / std::sqrt(columns)).sigmoid(), generator);
  suite.share(fmt::format("logistic_{}_x", total), x);
  suite.share(fmt::format("logistic_{}_y", total), y);
  const Joint model([x](Trace& t) {
    const Tensor beta = t.sample("beta", dist::Normal(at::zeros({x.size(1)}), 1));
    const Rows rows = t.rows(x.size(0));
    t.sample("y", dist::Bernoulli(rows(x).mv(beta)), rows);
  });
  return model.pin({{"y", y}}, {{"beta", 0}});
}

}  // namespace

int main(int argc, char** argv) {
  const bench::Suite suite(argc, argv);
  const auto mean_field = [] { return surrogates::MeanField(); };
  const auto full = [] { return surrogates::FullCovariance(); };
  const auto low_rank = [] { return surrogates::LowRank(3); };
  time_fits(suite, faithful(suite),
            {{"faithful mean_field", mean_field, 20'000, 1, 12},
             {"faithful mean_field 8_samples", mean_field, 3000, 8, 12},
             {"faithful full_covariance", full, 10'000, 1, 12}});
  time_fits(suite, logistic(suite, 100'000, 50),
            {{"logistic_100000 mean_field minibatch", mean_field, 10'000, 1, 150, 1000},
             {"logistic_100000 full_covariance minibatch 4_samples", full, 4000, 4, 300, 1000}});
  time_fits(suite, logistic(suite, 777, 13), {{"logistic_777 low_rank 3_samples", low_rank, 30'000, 3, 2}});
  if (const std::string name = "logistic_1000003 mean_field minibatch"; suite.names(name))
    time_fits(suite, logistic(suite, 1'000'003, 50), {{name, mean_field, 1000, 1, 2500, 10'007}});
}
