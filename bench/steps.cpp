// Times one workload through each interface, and prints a JSON line. bench/run.py sets it beside the peers.
#include <credence/credence.h>
#include <hwy/targets.h>
#include <sys/resource.h>
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "clock.h"
#include "workloads.h"

namespace {

using namespace credence;

constexpr double kLearningRate = 1e-3;
constexpr int64_t kPredictRows = 1000;

struct Sizes {
  int64_t rows = 0;
  int64_t batch = 0;
  int64_t size = 0;
};

using bench::least_microseconds;

struct FitTimes {
  double us_per_step = std::numeric_limits<double>::infinity();
  double first_epoch_seconds = 0;
  double replayed_share = 0;
};

/// As for the peers: the best of five stretches, after one that includes compiling. A short last batch counts as its
/// share of a step.
FitTimes time_fit(const Sequential& model, const Tensor& x, const Tensor& y, const Sizes& sizes) {
  FitTimes times;
  int stretches = 0;
  int64_t start_epoch = 0;
  double start_seconds = 0;
  const auto watch = [&](EpochEnd& end) {
    const double seconds = end.history.seconds - start_seconds;
    if (end.epoch > 0 && seconds < 0.2) return;
    const double steps = static_cast<double>((end.epoch - start_epoch) * sizes.rows) / static_cast<double>(sizes.batch);
    if (end.epoch == 0) times.first_epoch_seconds = seconds;
    if (end.epoch > 0) times.us_per_step = std::min(times.us_per_step, 1e6 * seconds / steps);
    start_epoch = end.epoch;
    start_seconds = end.history.seconds;
    end.stop = ++stretches > 5;
  };
  const auto options = FitOptions().epochs(1'000'000'000).batch_size(sizes.batch).learning_rate(kLearningRate);
  const History history = fit(model, x, y, FitOptions(options).progress(false).on_epoch_end(watch));
  times.replayed_share = static_cast<double>(history.replayed_steps) / static_cast<double>(history.steps);
  return times;
}

double time_own_loop(const Sequential& model, const Tensor& x, const Tensor& y, int64_t batch) {
  torch::optim::Adam optimizer(model->parameters(), kLearningRate);
  return least_microseconds([&] {
    const Tensor rows = torch::randint(x.size(0), {batch});
    optimizer.zero_grad();
    loss(model, {x.index_select(0, rows), y.defined() ? y.index_select(0, rows) : y, rows}).total.backward();
    optimizer.step();
  });
}

double time_export(const Sequential& model, const Tensor& queries, bool is_density) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("credence_bench_{}.pt", getpid());
  export_torchscript(model, queries, path);
  torch::jit::Module module = torch::jit::load(path.string());
  std::filesystem::remove(path);
  return least_microseconds(
      [&] { is_density ? module.run_method("log_prob", queries, queries) : module.forward({queries}); });
}

double peak_memory_mb() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

}  // namespace

int main(int argc, char** argv) {
  std::string name;
  Sizes sizes;
  bool avx2 = false;
  CLI::App app("Times one workload");
  app.add_option("name", name)->required()->check(CLI::IsMember({"motor", "spiral", "dgp", "vae", "flow"}));
  app.add_option("--rows", sizes.rows)->required()->check(CLI::PositiveNumber);
  app.add_option("--batch", sizes.batch)->required()->check(CLI::PositiveNumber);
  app.add_option("--size", sizes.size)->required()->check(CLI::PositiveNumber);
  app.add_flag("--avx2", avx2);
  CLI11_PARSE(app, argc, argv);
  if (avx2) hwy::DisableTargets(HWY_AVX2 - 1);  // better targets have lower bits

  seed(0);
  const auto [model, make_x, make_y] = bench::make_workload(name, sizes.size);
  const Tensor x = make_x(sizes.rows);
  const Tensor y = make_y(x);
  const FitTimes times = time_fit(model, x, y, sizes);
  const double memory = peak_memory_mb();

  const Tensor queries = make_x(kPredictRows);
  const double predict_us = least_microseconds([&, model = model] {
    std::ignore = y.defined() ? predict.mean_and_variance(model, queries).second : predict.log_prob(model, queries);
  });
  const double distribution_us =
      least_microseconds([&, model = model] { std::ignore = predict(model, queries).variance(); });
  // 5,000 draws at each of 200 rows, each from its own trip through the model.
  const double draws_us = name != "motor" ? 0 : least_microseconds([&, model = model] {
    std::ignore = predict(model, queries.slice(0, 0, 200), PredictOptions().samples(5000)).sample({5000});
  });
  const double export_us = time_export(model, queries, !y.defined());
  fmt::print(
      R"({{"name": "{}", "us_per_step": {:.2f}, "peak_memory_mb": {:.1f}, "first_epoch_s": {:.3f}, )"
      R"("replayed_share": {:.4f}, "own_loop_us_per_step": {:.1f}, "predict_us": {:.1f}, "exported_us": {:.1f}, )"
      R"("distribution_us": {:.1f}{}}})"
      "\n",
      name, times.us_per_step, memory, times.first_epoch_seconds, times.replayed_share,
      time_own_loop(model, x, y, sizes.batch), predict_us, export_us, distribution_us,
      draws_us > 0 ? fmt::format(R"(, "draws_us": {:.1f})", draws_us) : "");
}
