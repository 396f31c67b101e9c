// Times one workload through each interface, and prints a JSON line. bench/run.py sets it beside the peers.
#include <credence/credence.h>
#include <hwy/targets.h>
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "training.h"
#include "workloads.h"

namespace {

using namespace credence;

using bench::least_microseconds;

constexpr int64_t kPredictRows = 1000;

double time_export(const Sequential& model, const Tensor& queries, bool is_density) {
  const auto path = std::filesystem::temp_directory_path() / fmt::format("credence_bench_{}.pt", getpid());
  export_torchscript(model, queries, path);
  torch::jit::Module module = torch::jit::load(path.string());
  std::filesystem::remove(path);
  return least_microseconds(
      [&] { is_density ? module.run_method("log_prob", queries, queries) : module.forward({queries}); });
}

}  // namespace

int main(int argc, char** argv) {
  std::string name;
  bench::Sizes sizes;
  bool avx2 = false;
  CLI::App app("Times one workload");
  app.add_option("name", name)
      ->required()
      ->check(CLI::IsMember({"motor", "spiral", "dgp", "vae", "flow", "bnn", "mdn", "matern"}));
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
  const bench::FitTimes times = bench::time_fit(model, x, y, sizes, 0.2);
  const double memory = bench::peak_memory_mb();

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
  torch::optim::Adam optimizer(model->parameters(), bench::kLearningRate);
  const double own_loop_us = least_microseconds(
      [&, objective = bench::objective_of(model, x, y)] { bench::take_step(optimizer, objective, sizes.draw_rows()); });
  fmt::print(
      R"({{"name": "{}", "us_per_step": {:.2f}, "peak_memory_mb": {:.1f}, "first_epoch_s": {:.3f}, )"
      R"("replayed_share": {:.4f}, "own_loop_us_per_step": {:.1f}, "predict_us": {:.1f}, "exported_us": {:.1f}, )"
      R"("distribution_us": {:.1f}{}}})"
      "\n",
      name, times.us_per_step, memory, times.first_epoch_seconds, times.replayed_share, own_loop_us, predict_us,
      export_us, distribution_us, draws_us > 0 ? fmt::format(R"(, "draws_us": {:.1f})", draws_us) : "");
}
