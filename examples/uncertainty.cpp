// Two kinds of uncertainty. Aleatoric: noise in the data, which a network learns by giving a distribution. Epistemic:
// doubt about the function, which a posterior over the weights expresses, and which more data would remove.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

Tensor true_function(const Tensor& x) { return x.sin() + 0.3 * x; }
Tensor true_noise(const Tensor& x) { return 0.35 + 0.1 * x; }

/// Simulated, or the first column against the second.
std::pair<Tensor, Tensor> load_points(const std::filesystem::path& path) {
  if (path.empty()) {
    const Tensor x = 6 * torch::rand({250, 1}, torch::kDouble) - 3;
    return {x, true_function(x) + true_noise(x) * torch::randn_like(x)};
  }
  const Table table = read_table(path);
  const Tensor x = table.matrix({0});
  require(x.size(0) >= 10 && x.std().item<double>() > 0,
          "the data have {} rows; there must be 10 or more, and the first column must vary", x.size(0));
  return {x, table.matrix({1})};
}

Sequential network(const Stage& last, const Stage& head) {
  return Sequential(layers::Standardize(), layers::Dense(16), torch::nn::Tanh(), last, head, layers::Destandardize());
}

/// The features are strongly correlated, and so are their weights, which a mean-field posterior would miss.
layers::DenseVariational bayesian(int64_t units) {
  return layers::DenseVariational(
      layers::DenseVariationalOptions(units).posterior(layers::WeightPosterior::kFullCovariance));
}

void plot(Panel& panel, const Sequential& model, const Tensor& grid, bool is_bayesian) {
  const Moments p = predict.moments(model, grid, PredictOptions().samples(500));
  const Tensor width = 2 * p.variance.sqrt();
  panel.band(grid, p.mean - width, p.mean + width, {.color = kOrange, .alpha = 0.25, .label = "± 2 s.d."});
  if (is_bayesian) {
    const Tensor functions = sample_functions(model, grid, 20)(grid);
    for (int64_t i = 0; i < functions.size(0); ++i)
      panel.line(grid, functions[i], {.size = 0.6, .alpha = 0.4, .label = i == 0 ? "drawn functions" : ""});
  }
  panel.line(grid, p.mean, {.color = kRed, .label = "mean"});
}

Metrics uncertainty(const Arguments& arguments) {
  seed(arguments.seed);
  const auto [all_x, all_y] = load_points(arguments.data);
  const Tensor is_test = torch::arange(all_x.size(0)) % 5 == 0;
  const Tensor x = all_x.index({is_test.logical_not()});
  const Tensor y = all_y.index({is_test.logical_not()});
  const Tensor span = x.max() - x.min();
  const Tensor grid = x.min() + span * torch::linspace(-0.4, 1.4, 200, x.options()).unsqueeze(1);

  const Sequential aleatoric = network(layers::Dense(2), layers::IndependentNormal(1));
  const Sequential epistemic = network(bayesian(1), layers::GaussianLikelihood());
  const Sequential both = network(bayesian(2), layers::IndependentNormal(1));

  Metrics metrics;
  Figure figure;
  for (const auto& [name, title, model] :
       {std::tuple("aleatoric", "Aleatoric: the noise is learnt", aleatoric),
        std::tuple("epistemic", "Epistemic: the weights are uncertain", epistemic), std::tuple("both", "Both", both)}) {
    const bool is_bayesian = model.ptr() != aleatoric.ptr();
    const int64_t steps = is_bayesian ? 6000 : 1000;  // without a prior, long training would fit the noise
    const int64_t batches = (x.size(0) + 255) / 256;
    fit(model, x, y,
        arguments.resumable().epochs(std::max<int64_t>(steps / batches, 10)).batch_size(256).learning_rate(0.01));
    plot(figure.panel(title, "x", "y").scatter(x, y, {.color = kBlack, .size = 0.7}), model, grid, is_bayesian);

    const auto report = [&](const char* what, double value) {
      metrics.emplace_back(fmt::format("{}_{}", name, what), value);
    };
    report("test_log_density", evaluate(model, all_x.index({is_test}), all_y.index({is_test})).log_density);
    const Moments at_data = predict.moments(model, x);
    if (is_bayesian) {  // how much larger the doubt is at the ends of the plot than among the data
      const Tensor far = predict.moments(model, torch::stack({grid[0], grid[-1]})).epistemic;
      report("doubt_ratio", (far.sqrt().mean() / at_data.epistemic.sqrt().mean()).item<double>());
    }
    if (!arguments.data.empty()) continue;
    report("noise_error", (at_data.aleatoric.sqrt() / true_noise(x) - 1).abs().mean().item<double>());
    if (is_bayesian) {  // the mean's error in epistemic standard deviations, which should be about 1
      const Tensor squared_error = (at_data.mean - true_function(x)).square();
      report("error_over_doubt", (squared_error / at_data.epistemic).mean().sqrt().item<double>());
    }
  }
  figure.save(arguments.out / "uncertainty.png");
  return metrics;
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "uncertainty", "", uncertainty); }
