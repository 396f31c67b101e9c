// Collapsed Gibbs and the tempered overfitted mixture against the same samplers in JAX, and the time to the true
// clustering with and without split-merge moves. Each runs one chain, in float64.
#include <credence/core/random.h>
#include <credence/partitions/cluster.h>
#include <credence/partitions/overfitted_mixture.h>
#include <torch/types.h>

#include "suite.h"

namespace {

using namespace credence;
using bench::Suite;

struct Problem {
  Tensor points, truth;
};

Problem around(const Tensor& centres, int64_t rows) {
  const Tensor truth = torch::arange(rows) % centres.size(0);
  return {centres.index_select(0, truth) + torch::randn({rows, centres.size(1)}, torch::kDouble), truth};
}

/// Unit normals whose centres are 6 apart along the diagonal.
Problem normals(int64_t rows, int64_t columns, int64_t clusters) {
  seed(0);
  return around(torch::arange(clusters, torch::kDouble).unsqueeze(1).expand({-1, columns}) * 6 / std::sqrt(columns),
                rows);
}

Problem bits(int64_t rows, int64_t columns, int64_t clusters) {
  seed(0);
  const Tensor truth = torch::arange(rows) % clusters;
  return {torch::rand({clusters, columns}, torch::kDouble).index_select(0, truth).bernoulli(), truth};
}

double seconds_of(const std::function<void()>& work) { return bench::least_microseconds(work) / 1e6; }

template <class Options>
Options one_chain(int64_t iterations, uint64_t seed = 0) {
  return Options().chains(1).warmup(0).draws(iterations).generator(make_generator(seed));
}

void share(const Suite& suite, const std::string& name, const Problem& problem, int64_t iterations) {
  suite.share(name + "_points", problem.points);
  suite.share(name + "_truth", problem.truth);
  suite.share(name + "_iterations", torch::tensor(iterations));
}

/// The check is the mean log joint for each row.
void gibbs(const Suite& suite, const std::string& name, const Problem& problem, int64_t sweeps) {
  if (!suite.wants(name)) return;
  share(suite, name, problem, sweeps);
  const auto run = [&] {
    return cluster(problem.points, one_chain<ClusterOptions>(sweeps).split_merge(0).initial(problem.truth));
  };
  const double check = run().draws()["log_joint"].mean().item<double>() / static_cast<double>(problem.truth.size(0));
  Suite::report({.name = name, .seconds = seconds_of(run), .check = check, .tolerance = 0.05});
}

/// The check is the mean number of occupied components over the ladder.
void overfitted(const Suite& suite, const std::string& name, const Problem& problem, int64_t sweeps) {
  if (!suite.wants(name)) return;
  share(suite, name, problem, sweeps);
  const auto run = [&] {
    return overfitted_mixture(
        problem.points,
        one_chain<OverfittedOptions>(sweeps).concentration(0x1p-30).split_merge(0).initial(problem.truth));
  };
  const OverfittedMixture result = run();
  suite.share(name + "_concentrations", result.concentrations);
  const auto check = result.occupied_probs.mv(torch::arange(11, torch::kDouble)).mean().item<double>();
  Suite::report({.name = name, .seconds = seconds_of(run), .check = check, .tolerance = 0.4});
}

/// Sixteen clusters on a grid, from a start with one. The time is the median over five seeds until the adjusted Rand
/// index passes 0.99, or until `limit` iterations; the check is the share of the seeds that got there.
void time_to_truth(const Suite& suite, const std::string& name, int64_t moves, int64_t limit) {
  if (!suite.wants(name)) return;
  seed(0);
  const Tensor steps = 8 * torch::arange(4, torch::kDouble);
  const Problem problem = around(torch::cartesian_prod({steps, steps}), 5000);
  std::vector<double> seconds;
  double reached = 0;
  for (uint64_t chain = 0; chain < 5; ++chain) {
    const auto run = [&](int64_t iterations) {
      return cluster(problem.points,
                     one_chain<ClusterOptions>(iterations, chain).split_merge(moves).initial(0 * problem.truth));
    };
    const Tensor labels = run(limit).labels()[0];
    int64_t misses = 0;
    while (misses < limit && adjusted_rand_index(labels[misses], problem.truth) <= 0.99) ++misses;
    reached += misses < limit ? 1 : 0;
    const auto start = std::chrono::steady_clock::now();
    run(std::min(misses + 1, limit));
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(seconds);
  Suite::report({.name = name, .seconds = seconds[2], .check = reached / 5, .tolerance = 0});
}

}  // namespace

int main(int argc, char** argv) {
  const Suite suite(argc, argv);
  gibbs(suite, "gibbs_82x1", normals(82, 1, 3), 2000);
  gibbs(suite, "gibbs_5000x2", normals(5000, 2, 6), 50);
  gibbs(suite, "gibbs_50021x2", normals(50'021, 2, 6), 10);
  gibbs(suite, "gibbs_1003x7", normals(1003, 7, 5), 50);
  gibbs(suite, "gibbs_2000x30", normals(2000, 30, 4), 10);
  gibbs(suite, "gibbs_bits_2000x64", bits(2000, 64, 10), 10);
  overfitted(suite, "overfitted_82x1", normals(82, 1, 3), 1000);
  overfitted(suite, "overfitted_1003x7", normals(1003, 7, 3), 100);
  overfitted(suite, "overfitted_20000x2", normals(20'000, 2, 4), 20);
  time_to_truth(suite, "truth_split_merge", ClusterOptions().split_merge(), 100);
  time_to_truth(suite, "truth_gibbs_alone", 0, 600);
}
