// Adaptive tempering with 2,000 particles, for logistic regression. The time includes recording the model.
#include <credence/distributions/normal.h>
#include <credence/math/functions.h>
#include <credence/smc/smc.h>

#include "suite.h"

int main(int argc, char** argv) {
  using namespace credence;
  const bench::Suite suite(argc, argv);
  for (const auto& [rows, width] : {std::pair<int64_t, int64_t>(532, 8), {201, 21}, {5323, 8}}) {
    const std::string name = fmt::format("logistic_{}x{}", rows, width);
    if (!(rows > 1000 ? suite.names(name) : suite.wants(name))) continue;
    const at::Generator generator = make_generator(0);
    const Tensor x = at::randn({rows, width}, generator, at::kDouble);
    const Tensor signs = (x.sum(1) / std::sqrt(width) + at::randn({rows}, generator, at::kDouble)).sign();
    const Tensor signed_x = x * signs.unsqueeze(1);
    suite.share(name, signed_x);
    const dist::Normal prior(at::zeros({width}, at::kDouble), 2);
    const Joint model([&](Trace& t) { t.factor("y", -math::softplus(-signed_x.mv(t.sample("w", prior)))); });
    double log_evidence = 0;
    const double microseconds = bench::least_microseconds([&] {
      log_evidence = smc(model.pin({}), SmcOptions().particles(500).generator(make_generator(0))).log_evidence;
    });
    bench::Suite::report({name, microseconds / 1e6, log_evidence, 0.4});
  }
}
