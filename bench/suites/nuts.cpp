// Seconds for 1000 effective draws of the worst-mixing quantity, over the whole call: the median of a few seeds.
// If CREDENCE_POSTERIORDB names a folder with NAME/data.json and NAME/summary.json for each posterior, those data are
// used, and every mean and standard deviation must lie within 4 Monte Carlo errors of the summary's.
#include <nlohmann/json.hpp>

#include "nuts_models.h"
#include "suite.h"

namespace {

using namespace credence;
using namespace credence::bench;

nlohmann::json read_json(const std::filesystem::path& path) {
  std::ifstream file(path);
  require(file.good(), "CREDENCE_POSTERIORDB: {} cannot be read", path.string());
  return nlohmann::json::parse(file);
}

Values read_data(const std::filesystem::path& folder) {
  Values data;
  const nlohmann::json fields = read_json(folder / "data.json");
  for (const auto& [name, value] : fields.items()) {
    if (value.is_array()) data.set(name, torch::tensor(value.get<std::vector<double>>(), torch::kDouble));
  }
  return data;
}

/// In Monte Carlo errors of the difference. The reference draws are close to independent, and its indices start at 1.
double largest_error(const Draws& draws, const std::filesystem::path& folder) {
  const nlohmann::json reference = read_json(folder / "summary.json").at("parameters");
  double largest = 0;
  for (const auto& [name, expected] : reference.items()) {
    const size_t bracket = name.find('[');
    Tensor x = draws[name.substr(0, bracket)];
    if (bracket != std::string::npos) x = x.select(2, std::stoi(name.substr(bracket + 1)) - 1);
    const double sd = expected.at("sd");
    const double root_count = std::sqrt(expected.at("n_draws").get<double>());
    const auto compare = [&](const Tensor& found, double wanted, const Tensor& error, double error_of_one) {
      const double both = std::hypot(error.item<double>(), error_of_one / root_count);
      largest = std::max(largest, std::abs(found.item<double>() - wanted) / both);
    };
    compare(x.mean(), expected.at("mean"), mcse_mean(x), sd);
    compare(x.std(), sd, mcse_sd(x), (x - x.mean()).square().std().item<double>() / (2 * sd));
  }
  return largest;
}

double median(const std::vector<double>& values) {
  return torch::tensor(values, torch::kDouble).median().item<double>();
}

void measure(const Suite& suite, const NutsModel& model) {
  const char* const root = std::getenv("CREDENCE_POSTERIORDB");
  const bool is_real = root != nullptr && !model.folder.empty();
  const auto folder = is_real ? std::filesystem::path(root) / model.folder : std::filesystem::path();
  seed(0);
  Values data = is_real ? read_data(folder) : model.simulate();
  const Posterior posterior = model.posterior(data);

  // Each side has its default lengths, but for the large case, in which those would take the peers minutes.
  const bool is_large = model.name.starts_with("logistic");
  const int64_t seeds = is_large ? 1 : 3;
  NutsOptions options = NutsOptions().progress(false);
  if (is_large) options.chains(2).warmup(200).draws(300);
  for (const auto& [name, tensor] : data) suite.share(model.name + "." + name, tensor);
  suite.share(model.name + ".lengths",
              torch::tensor({seeds, options.chains(), options.warmup().value_or(1000), options.draws()}));

  std::vector<double> times, means, deviations;
  for (int64_t run = 0; run < seeds; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const Draws draws = nuts(posterior, options.generator(make_generator(run)));
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    times.push_back(1000 * seconds / draws.min_ess_bulk());
    const Tensor checked = draws[model.checked].reshape({draws.chains() * draws.size(), -1}).select(1, 0);
    means.push_back(checked.mean().item<double>());
    deviations.push_back(checked.std().item<double>());
    const double error = is_real ? largest_error(draws, folder) : 0;
    fmt::println(stderr, "{}: {:.1f} ms, ESS {:.0f}, {:.1f} steps a draw, {} divergences{}", model.name, 1000 * seconds,
                 draws.min_ess_bulk(), draws.statistics()["n_steps"].mean(torch::kDouble).item<double>(),
                 draws.divergences(), is_real ? fmt::format(", within {:.1f} Monte Carlo errors", error) : "");
    if (!(error <= 4)) throw NumericalError(model.name + " differs from its reference");
  }
  Suite::report(
      {.name = model.name, .seconds = median(times), .check = median(means), .tolerance = median(deviations) / 4});
}

}  // namespace

int main(int argc, char** argv) {
  const Suite suite(argc, argv);
  for (const NutsModel& model : nuts_models()) {
    if (suite.wants(model.name)) measure(suite, model);
  }
}
