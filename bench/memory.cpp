// Prints the resident memory of a long `fit` as it goes, beside the bytes that its History has filled.
#include <credence/credence.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <fstream>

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

}  // namespace

int main(int argc, char** argv) {
  using namespace credence;
  constexpr int64_t kRows = 100;
  constexpr int64_t kBatch = 32;  // four steps to an epoch, the last one short
  int64_t steps = 1'000'000;
  bool eager = false;
  CLI::App app("Follows the memory of a long fit of a deep GP");
  app.add_option("--steps", steps)->check(CLI::Range(40, 1'000'000'000));
  app.add_flag("--eager", eager);
  CLI11_PARSE(app, argc, argv);

  seed(0);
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
