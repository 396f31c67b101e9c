#pragma once

#include <credence/partitions/cluster.h>
#include <torch/types.h>

#include <functional>
#include <map>
#include <numbers>

// The exact posterior over the partitions of a few points, from the textbook formulas and none of the library's.
namespace credence::test {

using LogMarginal = std::function<double(const Tensor& points)>;
using LogPrior = std::function<double(const std::vector<double>& sizes)>;

/// Points, a prior for their components, and its marginal likelihood.
struct Components {
  std::string name;
  Tensor points;
  ComponentPrior prior;
  LogMarginal log_marginal;
};

struct Urn {
  std::string name;
  PartitionPrior prior;
  LogPrior log_prior;
};

inline Components normal_components(const Tensor& points, const Tensor& mean, double kappa, double df,
                                    const Tensor& scale) {
  const auto log_marginal = [=](const Tensor& x) {
    const auto n = static_cast<double>(x.size(0));
    const int64_t d = x.size(1);
    const Tensor centred = x - x.mean(0);
    const Tensor shift = x.mean(0) - mean;
    const Tensor updated = scale + centred.t().mm(centred) + kappa * n / (kappa + n) * shift.outer(shift);
    const auto log_normalizer = [d](const Tensor& matrix, double nu) {
      return (torch::tensor(nu / 2, torch::kDouble).mvlgamma(d) - nu / 2 * matrix.logdet()).item<double>();
    };
    return log_normalizer(updated, df + n) - log_normalizer(scale, df) +
           static_cast<double>(d) / 2 * (std::log(kappa / (kappa + n)) - n * std::log(std::numbers::pi));
  };
  return {"normal", points, NormalInverseWishart().mean(mean).mean_weight(kappa).df(df).scale(scale), log_marginal};
}

inline Components six_normal_points() {
  const Tensor points = torch::tensor(
      {{-1.5, 0.2, 1.0}, {-1.2, 0.5, 0.7}, {-0.4, -0.3, 0.9}, {1.1, 1.9, -0.2}, {1.6, 1.4, 0.1}, {0.6, 0.8, 0.6}},
      torch::kDouble);
  const Tensor scale = torch::tensor({{1.0, 0.3, -0.2}, {0.3, 0.8, 0.1}, {-0.2, 0.1, 0.6}}, torch::kDouble);
  return normal_components(points, torch::tensor({0.2, 0.5, 0.3}, torch::kDouble), 0.4, 4.5, scale);
}

inline Components six_bit_rows() {
  const Tensor points =
      torch::tensor(
          {{1, 1, 0, 0, 1}, {1, 1, 0, 0, 0}, {1, 1, 1, 0, 1}, {0, 0, 1, 1, 0}, {0, 0, 1, 1, 0}, {0, 1, 1, 1, 1}})
          .to(torch::kDouble);
  const Tensor a = torch::tensor({0.3, 0.5, 0.4, 0.2, 1.0}, torch::kDouble);
  const Tensor b = torch::full({5}, 0.4, torch::kDouble);
  const auto log_marginal = [=](const Tensor& x) {
    const auto log_beta = [](const Tensor& p, const Tensor& q) { return p.lgamma() + q.lgamma() - (p + q).lgamma(); };
    return (log_beta(a + x.sum(0), b + (1 - x).sum(0)) - log_beta(a, b)).sum().item<double>();
  };
  return {"bits", points, BetaBernoulli().concentration1(a).concentration0(0.4), log_marginal};
}

// These leave out the factor that depends only on the number of points.
inline Urn dirichlet_process_urn(double alpha) {
  return {"Dirichlet process", PartitionPrior::dirichlet_process(alpha), [=](const std::vector<double>& sizes) {
            double total = 0;
            for (const double n : sizes) total += std::log(alpha) + std::lgamma(n);
            return total;
          }};
}

inline Urn pitman_yor_urn(double alpha, double discount) {
  return {"Pitman-Yor", PartitionPrior::pitman_yor(alpha, discount), [=](const std::vector<double>& sizes) {
            const auto k = static_cast<double>(sizes.size());
            double total = k * std::log(discount) + std::lgamma(alpha / discount + k);
            for (const double n : sizes) total += std::lgamma(n - discount) - std::lgamma(1 - discount);
            return total;
          }};
}

/// The Dirichlet-multinomial probability of one labelling, times the number of labellings.
inline Urn finite_urn(int64_t components, double alpha) {
  return {"finite", PartitionPrior::finite_dirichlet(components, alpha), [=](const std::vector<double>& sizes) {
            if (std::ssize(sizes) > components) return -HUGE_VAL;
            double total = -std::lgamma(components - std::ssize(sizes) + 1);
            for (const double n : sizes) total += std::lgamma(n + alpha) - std::lgamma(alpha);
            return total;
          }};
}

/// Every partition [count, n], with labels in order of first appearance.
inline Tensor all_partitions(int64_t n) {
  const Tensor all = torch::cartesian_prod(std::vector<Tensor>(n, torch::arange(n)));
  const Tensor highest = std::get<0>(all.cummax(1));
  return all.index({(all.slice(1, 1) <= highest.slice(1, 0, -1) + 1).all(1) & all.select(1, 0).eq(0)});
}

struct Exact {
  Tensor partitions;
  Tensor log_marginals;  // of the points, given each partition
  Tensor probs;

  Exact(const Components& components, const Urn& urn) : partitions(all_partitions(components.points.size(0))) {
    const int64_t n = components.points.size(0);
    std::map<int64_t, double> of_subset;
    std::vector<double> marginals;
    std::vector<double> priors;
    const auto labels = partitions.accessor<int64_t, 2>();
    for (int64_t p = 0; p < labels.size(0); ++p) {
      std::map<int64_t, std::vector<int64_t>> members;
      for (int64_t i = 0; i < n; ++i) members[labels[p][i]].push_back(i);
      std::vector<double> sizes;
      marginals.push_back(0);
      for (const auto& [label, rows] : members) {
        int64_t key = 0;
        for (const int64_t row : rows) key += int64_t{1} << row;
        if (!of_subset.contains(key))
          of_subset[key] = components.log_marginal(components.points.index_select(0, torch::tensor(rows)));
        marginals.back() += of_subset[key];
        sizes.push_back(static_cast<double>(rows.size()));
      }
      priors.push_back(urn.log_prior(sizes));
    }
    log_marginals = torch::tensor(marginals, torch::kDouble);
    probs = (log_marginals + torch::tensor(priors, torch::kDouble)).softmax(0);
  }

  /// The row of `partitions` for each draw.
  [[nodiscard]] Tensor index_of(const Tensor& labels) const {
    const int64_t n = partitions.size(1);
    const Tensor places = torch::pow(n, torch::arange(n).flip(0));
    return torch::searchsorted((partitions * places).sum(1), (labels.flatten(0, 1) * places).sum(1));
  }

  [[nodiscard]] double total_variation(const Tensor& labels) const {
    const Tensor counts = index_of(labels).bincount({}, probs.size(0)).to(torch::kDouble);
    return (counts / counts.sum() - probs).abs().sum().item<double>() / 2;
  }

  /// Of each number of clusters, from 0 to `most`.
  [[nodiscard]] Tensor count_probs(int64_t most) const {
    return (partitions.amax(1) + 1).bincount(probs, most + 1).slice(0, 0, most + 1);
  }
};

}  // namespace credence::test
