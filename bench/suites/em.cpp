// Whole calls of fit_em and fit_variational_em, from a new layer to a fitted one. See em_sklearn.py for the other side.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include "suite.h"

namespace {

using namespace credence;

enum class Method : uint8_t { kToConvergence, kFiveIterations, kRestarts, kVariational };

struct Workload {
  int64_t rows, columns, components;
  bool is_full;
  Method method;
  at::ScalarType dtype = at::kDouble;

  /// The peer reads its settings from this.
  [[nodiscard]] std::string name() const {
    constexpr std::array kMethods{"converge", "five", "restarts", "variational"};
    return fmt::format("{}_{}_{}_{}_{}_{}", rows, columns, components, is_full ? "full" : "diag",
                       dtype == at::kFloat ? "float32" : "float64", kMethods.at(static_cast<size_t>(method)));
  }

  /// Standardised, so that scikit-learn's absolute regularization is the same as ours.
  [[nodiscard]] Tensor data() const {
    seed(0);
    const Tensor centres = 2 * at::randn({components, columns}, at::kDouble);
    const Tensor x = rows == 272 ? read_table(CREDENCE_DATA_DIR "/faithful.csv").matrix()
                                 : at::randn({rows, columns}, at::kDouble) +
                                       centres.index_select(0, at::randint(components, {rows}, at::kLong));
    return ((x - x.mean(0)) / x.std(0, false)).to(dtype).contiguous();
  }

  /// The mean log likelihood, or for variational EM the largest weight.
  [[nodiscard]] double run(const Tensor& x) const {
    const auto covariance = is_full ? layers::Covariance::kFull : layers::Covariance::kDiagonal;
    const layers::GaussianMixture layer(layers::GaussianMixtureOptions(components).covariance(covariance));
    auto options = EmOptions().regularization(1e-6).generator(make_generator(0));
    if (method == Method::kRestarts) return fit_em(layer, x, options.restarts(4)).log_likelihood;
    if (method == Method::kVariational) {
      const Tensor concentration =
          fit_variational_em(layer, x, options.restarts(1).prune(false)).posterior.concentration;
      return (concentration.max() / concentration.sum()).item<double>();
    }
    options.start(dist::MixtureSameFamily(dist::Categorical(at::zeros({components}, x.options())),
                                          dist::Independent(dist::Normal(x.slice(0, 0, components), 1.0), 1)));
    if (method == Method::kFiveIterations) options.iterations(5).tolerance(0);
    return fit_em(layer, x, options).log_likelihood;
  }
};

}  // namespace

int main(int argc, char** argv) {
  const bench::Suite suite(argc, argv);
  const std::vector<Workload> workloads{{272, 2, 2, true, Method::kToConvergence},
                                        {272, 2, 2, false, Method::kToConvergence},
                                        {272, 2, 2, true, Method::kRestarts},
                                        {272, 2, 2, true, Method::kVariational},
                                        {10007, 37, 7, true, Method::kFiveIterations},
                                        {3001, 201, 3, true, Method::kFiveIterations},
                                        {20011, 50, 33, false, Method::kFiveIterations},
                                        {100003, 2, 3, true, Method::kFiveIterations},
                                        {1000000, 2, 3, true, Method::kFiveIterations},
                                        {1000000, 10, 5, false, Method::kFiveIterations, at::kFloat}};
  for (const Workload& workload : workloads) {
    if (!suite.wants(workload.name())) continue;
    const Tensor x = workload.data();
    suite.share(workload.name(), x);
    double check = 0;
    const double seconds = 1e-6 * bench::least_microseconds([&] { check = workload.run(x); }, 0.3);
    const bool is_same_path = workload.dtype == at::kDouble && workload.method <= Method::kFiveIterations;
    bench::Suite::report({workload.name(), seconds, check, is_same_path ? 1e-8 : 1e-3});
  }
}
