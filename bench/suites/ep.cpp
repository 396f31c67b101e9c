// Expectation propagation until no mean or standard deviation moves by 1e-6 standard deviations.
#include <credence/distributions/normal.h>
#include <credence/ep/regression.h>

#include "suite.h"

int main(int argc, char** argv) {
  using namespace credence;
  const bench::Suite suite(argc, argv);
  for (const auto& [rows, width] : {std::pair<int64_t, int64_t>(532, 8), {2001, 203}, {10'007, 20}, {100'000, 20}}) {
    const at::Generator generator = make_generator(0);
    const Tensor x = at::randn({rows, width}, generator, at::kDouble);
    const Tensor y = x.sum(1) * 1.5 / std::sqrt(width) + at::randn({rows}, generator, at::kDouble) > 0;
    for (const bool is_probit : {true, false}) {
      const std::string name = fmt::format("{}_{}x{}", is_probit ? "probit" : "logistic", rows, width);
      if (!suite.wants(name)) continue;
      suite.share(name, x * (2 * y.to(at::kDouble) - 1).unsqueeze(1));
      const EpLikelihood likelihood = is_probit ? EpLikelihood::probit() : EpLikelihood::logistic();
      double total = 0;
      const double microseconds = bench::least_microseconds(
          [&] { total = ep(dist::Normal(0, 1), x, y, likelihood).posterior.mean().sum().item<double>(); }, 0.2);
      bench::Suite::report({name, microseconds / 1e6, total, 1e-4});
    }
  }
}
