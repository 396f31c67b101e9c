// The dynamic mixture in float64: the log likelihood with its gradient, draws, and the cdf.
#include <credence/mixtures/dynamic_mixture.h>
#include <credence/training/compile.h>
#include <torch/csrc/autograd/autograd.h>

#include "suite.h"

int main(int argc, char** argv) {
  using namespace credence;
  const bench::Suite suite(argc, argv);
  const Tensor parameters = at::tensor({2.0, 1.1, 1.0, 0.7, 1.0, 0.5}, at::kDouble);
  const auto make = [](const Tensor& p) { return dist::DynamicMixture(p[0], p[1], p[2], p[3], p[4], p[5]); };
  const dist::DynamicMixture mixture = make(parameters);
  const Tensor all = mixture.sample({200'001}, make_generator(0));
  suite.share("parameters", parameters);
  suite.share("x", all);
  const auto time = [&](const std::string& name, const std::function<Tensor()>& work, double tolerance) {
    if (!suite.wants(name)) return;
    const double microseconds = bench::least_microseconds([&] { work(); }, 0.3);
    bench::Suite::report({name, microseconds / 1e6, work().clamp_max(5).mean().item<double>(), tolerance});
  };
  for (const int64_t count : {2167, 20'011, 200'001}) {
    const Tensor x = all.slice(0, 0, count);
    const Tensor leaf = parameters.clone().requires_grad_();
    auto gradient =
        compile([&](const Tensor& p) { return torch::autograd::grad({make(p).log_prob(x).mean()}, {p}).front(); });
    time(fmt::format("gradient_{}", count), [&] { return gradient(leaf); }, 1e-9);
  }
  time("sample_1000000", [&] { return mixture.sample({1'000'000}); }, 0.01);
  time("cdf_501", [&] { return mixture.cdf(all.slice(0, 0, 501)); }, 1e-9);
}
