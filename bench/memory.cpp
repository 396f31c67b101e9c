// Prints the resident memory of a long `fit` as it goes, beside the bytes that its History has filled. With --rows, it
// prints instead how far `fit` and `predict` raise the peak beyond the data and the result.
#include <credence/credence.h>
#include <malloc.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fstream>

#include "workloads.h"

namespace {

double resident_megabytes() {
  double size = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * static_cast<double>(getpagesize()) / 1e6;
}

double history_megabytes(const credence::History& history) {
  const size_t series = 3 + history.kl.size() + history.priors.size();
  return static_cast<double>(series * history.loss.size() * sizeof(double)) / 1e6;
}

/// The rise of the resident memory at its peak in `work`, less the tensors that it gives.
double working_megabytes(const std::function<credence::TensorGroup()>& work) {
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << 5;  // resets the peak
  double known = resident_megabytes();
  for (const at::Tensor& result : work()) known += static_cast<double>(result.nbytes()) / 1e6;
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kilobytes = 0;
  status >> kilobytes;
  return (kilobytes * 1024 / 1e6) - known;
}

void follow_rows(const std::string& name, const std::vector<int64_t>& counts, bool eager) {
  using namespace credence;
  fmt::print("{:>10} {:>8} {:>8} {:>13} {:>10}\n", "rows", "data MB", "fit MB", "distribution", "log_prob");
  for (const int64_t rows : counts) {
    const bench::Workload workload = bench::make_workload(name, 20);
    const Sequential& model = workload.model;
    const Tensor x = workload.make_x(rows);
    const Tensor y = workload.make_y(x);
    const auto options = PredictOptions().samples(4).replay(!eager);
    const double in_fit = working_megabytes([&] {
      fit(model, x, y, FitOptions().epochs(1).batch_size(500).replay(!eager).progress(false));
      return model->parameters();
    });
    const double in_distribution = working_megabytes([&] { return predict(model, x, options).parameters(); });
    const double in_log_prob = working_megabytes([&] { return predict.log_prob(model, x, y, options); });
    const size_t bytes = x.nbytes() + (y.defined() && !y.is_same(x) ? y.nbytes() : 0);
    fmt::print("{:10} {:8.1f} {:8.1f} {:13.1f} {:10.1f}\n", rows, static_cast<double>(bytes) / 1e6, in_fit,
               in_distribution, in_log_prob);
  }
}

}  // namespace

int main(int argc, char** argv) {
  using namespace credence;
  constexpr int64_t kRows = 100;
  constexpr int64_t kBatch = 32;  // four steps to an epoch, the last one short
  int64_t steps = 1'000'000;
  bool eager = false;
  CLI::App app("Follows the memory of a long fit of a deep GP");
  app.add_option("--steps", steps)->check(CLI::Range(40, 1'000'000'000));
  std::vector<int64_t> counts;
  std::string name = "dgp";
  app.add_option("--rows", counts, "Row counts to compare")->check(CLI::PositiveNumber);
  app.add_option("--model", name, "For --rows")->check(CLI::IsMember({"motor", "spiral", "dgp", "vae", "flow"}));
  app.add_flag("--eager", eager);
  CLI11_PARSE(app, argc, argv);

  seed(0);
  if (!counts.empty()) return follow_rows(name, counts, eager), 0;
  const Tensor x = torch::randn({kRows, 1}, torch::kDouble);
  const auto gp = [] { return layers::GPOptions(1).inducing(10); };
  const auto model = Sequential(layers::LatentVariable(1), layers::GP(gp()), layers::GP(gp().mean(means::Identity())),
                                layers::GaussianLikelihood());
  const int64_t epochs = steps / 4;
  fmt::print("{:>10} {:>12} {:>11}\n", "steps", "resident MB", "History MB");
  const auto report = [&](const EpochEnd& end) {
    if ((end.epoch + 1) % (epochs / 10) != 0) return;
    fmt::print("{:10} {:12.2f} {:11.2f}\n", end.history.steps, resident_megabytes(), history_megabytes(end.history));
  };
  fit(model, x, x.sin() + 0.1 * torch::randn_like(x),
      FitOptions().epochs(epochs).batch_size(kBatch).replay(!eager).progress(false).on_epoch_end(report));
}
