#include <credence/partitions/cluster.h>

#include <sstream>

#include "partitions/blobs.h"
#include "partitions/enumeration.h"
#include "support/expect.h"

namespace credence::test {
namespace {

ClusterOptions short_run(int64_t draws, uint64_t seed = 0) {
  return ClusterOptions().chains(2).warmup(50).draws(draws).generator(make_generator(seed));
}

std::vector<Urn> all_urns() { return {dirichlet_process_urn(0.8), pitman_yor_urn(0.4, 0.3), finite_urn(3, 0.7)}; }

void expect_exact(const ClusterOptions& moves) {
  for (const Components& components : {six_normal_points(), six_bit_rows()}) {
    for (const Urn& urn : all_urns()) {
      const Clustering result =
          cluster(components.points, ClusterOptions(moves).prior(urn.prior).component(components.prior));
      const double distance = Exact(components, urn).total_variation(result.labels());
      testing::Test::RecordProperty(components.name + ", " + urn.name, fmt::format("{:.4f}", distance));
      EXPECT_LT(distance, 0.02) << components.name << ", " << urn.name;
    }
  }
}

TEST(Cluster, GibbsAloneGivesTheEnumeratedPosterior) { expect_exact(short_run(35'000).split_merge(0)); }

// Few particles, since any fault in the conditioning fades as they grow.
TEST(Cluster, SplitMergeAloneGivesTheEnumeratedPosterior) {
  expect_exact(short_run(40'000).gibbs(false).split_merge(6).particles(3));
}

TEST(Cluster, AFarGroupDoesNotMergeNearOnes) {
  for (const Tensor& centres :
       {torch::tensor({{0.0}, {8.0}, {1000.0}}), torch::tensor({{0.0, 0.0}, {6.0, 6.0}, {5e3, -300.0}}),
        torch::tensor({{-2e3}, {-1e3}, {0.0}, {9.0}, {1e3}})}) {
    const Blobs data = blobs(centres.to(torch::kDouble), 100 * centres.size(0), 0);
    const Tensor labels = cluster(data.points, short_run(50)).labels();
    for (const int64_t chain : {0, 1}) EXPECT_GT(adjusted_rand_index(labels[chain][-1], data.labels), 0.9) << centres;
  }
  const Blobs beyond = blobs(torch::tensor({{0.0}, {8.0}, {1e9}}).to(torch::kDouble), 90, 0);
  EXPECT_THAT(cluster(beyond.points, short_run(50)).draws().warnings(),
              testing::Contains(testing::HasSubstr("each far group by itself")));
}

TEST(Cluster, LogJointIsThePriorPlusTheMarginalLikelihood) {
  for (const Components& components : {six_normal_points(), six_bit_rows()}) {
    for (const Urn& urn : all_urns()) {
      const Exact exact(components, urn);
      std::vector<double> log_priors;
      for (const Tensor& labels : exact.partitions.unbind()) {
        const Tensor sizes = labels.bincount();
        log_priors.push_back(urn.prior.log_prob({sizes.const_data_ptr<int64_t>(), static_cast<size_t>(sizes.numel())}));
      }
      const Tensor log_prior = torch::tensor(log_priors, torch::kDouble);
      EXPECT_NEAR(log_prior.exp().sum().item<double>(), 1, 1e-12) << urn.name;
      const Tensor joint = log_prior + exact.log_marginals;
      EXPECT_TRUE(close(joint.softmax(0), exact.probs)) << urn.name;
      const Clustering result = cluster(components.points, short_run(50).prior(urn.prior).component(components.prior));
      EXPECT_TRUE(close(result.draws()["log_joint"].flatten(), joint.index_select(0, exact.index_of(result.labels()))));
    }
  }
}

// p(x_6 | x_1..5) is the ratio of two evidences, each a sum over all partitions.
TEST(Cluster, SummariesMatchEnumeration) {
  for (const Components& six : {six_normal_points(), six_bit_rows()}) {
    const Urn urn = pitman_yor_urn(0.4, 0.3);
    Components five = six;
    five.points = six.points.slice(0, 0, 5);
    const auto evidence = [&](const Exact& exact) {
      const int64_t n = exact.partitions.size(1);
      // All points are together in the first partition.
      return exact.log_marginals[0].item<double>() + urn.prior.log_prob({&n, 1}) - exact.probs[0].log().item<double>();
    };
    const Exact exact(five, urn);
    const Clustering result = cluster(five.points, short_run(5000).prior(urn.prior).component(five.prior));
    EXPECT_NEAR(result.predictive(4000).log_prob(six.points[5]).item<double>(),
                evidence(Exact(six, urn)) - evidence(exact), 0.02);
    EXPECT_TRUE(close(result.cluster_count_probs(), exact.count_probs(5), 0.02));

    const Tensor together = (exact.partitions.unsqueeze(1) == exact.partitions.unsqueeze(2)).to(torch::kDouble);
    const Tensor shares = torch::einsum("p,pij->ij", {exact.probs, together});
    EXPECT_TRUE(close(result.co_clustering({}, 4000), shares, 0.025));
    const Tensor rows = torch::tensor({4, 1});
    EXPECT_TRUE(close(result.co_clustering(rows), result.co_clustering().index_select(0, rows).index_select(1, rows)));
    EXPECT_TRUE(result.is_reliable()) << result;
  }
}

TEST(Cluster, ComponentsHaveTheConjugatePosterior) {
  const Components normal = six_normal_points();
  const auto& prior = std::get<NormalInverseWishart>(normal.prior);
  const auto one_cluster = short_run(2000).prior(PartitionPrior::finite_dirichlet(1));
  const Draws draws =
      cluster(normal.points, ClusterOptions(one_cluster).component(prior).draws(4000)).components(1, make_generator(0));
  const Tensor centred = normal.points - normal.points.mean(0);
  const Tensor shift = normal.points.mean(0) - prior.mean()->tensor();
  const Tensor scale = prior.scale()->tensor() + centred.t().mm(centred) + 0.4 * 6 / 6.4 * shift.outer(shift);
  const Tensor covariance = scale / (4.5 + 6 - 3 - 1);
  const Tensor means = draws.flat()["mean"].select(1, 0);
  EXPECT_TRUE(close(draws["covariance"].mean(at::IntArrayRef{0, 1, 2}), covariance, 0.02));
  EXPECT_TRUE(close(means.mean(0), prior.mean()->tensor() + shift * 6 / 6.4, 0.02));
  EXPECT_TRUE(close(means.t().cov() * 6.4, covariance, 0.04));

  const Components bits = six_bit_rows();
  const Tensor a = std::get<BetaBernoulli>(bits.prior).concentration1()->tensor();
  const Draws probs =
      cluster(bits.points, ClusterOptions(one_cluster).component(bits.prior)).components({}, make_generator(0));
  EXPECT_TRUE(close(probs["probs"].mean(at::IntArrayRef{0, 1, 2}), (a + bits.points.sum(0)) / (a + 6.4), 0.01));
}

// An iteration with the moves costs about two sweeps.
TEST(Cluster, SplitMergeFindsFiveThousandPointsClustersSoonerThanGibbs) {
  const Tensor steps = 8 * torch::arange(4, torch::kDouble);
  const Blobs grid = blobs(torch::cartesian_prod({steps, steps}), 5000, 0);
  const auto iterations_needed = [&](int64_t moves, int64_t limit) {
    const Clustering result =
        cluster(grid.points, short_run(limit).warmup(0).split_merge(moves).initial(0 * grid.labels));
    std::vector<int64_t> counts;
    for (const Tensor& chain : result.labels().unbind()) {
      int64_t count = 0;
      while (count < limit && adjusted_rand_index(chain[count], grid.labels) < 0.99) ++count;
      counts.push_back(count);
    }
    return counts;
  };
  const std::vector<int64_t> both = iterations_needed(4, 50);
  const std::vector<int64_t> gibbs = iterations_needed(0, 120);
  EXPECT_THAT(both, testing::Each(testing::Lt(50)));
  EXPECT_LT(2 * (both[0] + both[1]), gibbs[0] + gibbs[1]);
}

TEST(Cluster, DefaultsFindTheClustersInAnyUnits) {
  const auto [points, truth] = blobs(torch::tensor({{0., 0.}, {9., 0.}, {0., 9.}}, torch::kDouble), 150, 1);
  const Clustering plain = cluster(points, short_run(300));
  EXPECT_EQ(adjusted_rand_index(plain.point_estimate(), truth), 1);
  const Tensor units = torch::tensor({1e-6, 1e7}, torch::kDouble);
  EXPECT_TRUE(torch::equal(cluster((points + 1000) * units, short_run(300)).labels(), plain.labels()));

  const Draws parameters = plain.components(3, make_generator(0));
  const Tensor means = parameters["mean"].mean(at::IntArrayRef{0, 1});
  for (int64_t k = 0; k < 3; ++k)
    EXPECT_LT((means - points.index({truth == k}).mean(0)).norm(2, 1).min().item<double>(), 0.15);
  EXPECT_LT(parameters["mean"].std(at::IntArrayRef{0, 1}).max().item<double>(), 0.3);

  const at::Generator generator = make_generator(2);
  const Tensor patterns = 0.1 + 0.8 * (torch::rand({3, 40}, generator) < 0.5);
  const Tensor bits = torch::rand({150, 40}, generator) < patterns.index_select(0, truth);
  const Clustering binary = cluster(bits, short_run(200));
  EXPECT_TRUE(std::holds_alternative<BetaBernoulli>(binary.component_prior()));
  EXPECT_EQ(adjusted_rand_index(binary.point_estimate(), truth), 1);
}

TEST(Cluster, ScalarPointsGiveAScalarPredictiveOfTheirDtype) {
  const Tensor column =
      blobs(torch::tensor({{0., 0.}, {8., 0.}}, torch::kDouble), 80, 3).points.to(torch::kFloat).select(1, 0);
  const Clustering result = cluster(column, short_run(100));
  const Distribution density = result.predictive(20);
  EXPECT_TRUE(density.event_shape().empty());
  const Tensor grid = torch::linspace(-30, 40, 1401);
  EXPECT_EQ(density.log_prob(grid).scalar_type(), torch::kFloat);
  EXPECT_NEAR(density.log_prob(grid).exp().sum().item<double>() * 0.05, 1, 1e-3);
  EXPECT_NEAR(density.cdf(4).item<double>(), 0.5, 0.02);
  EXPECT_EQ(result.components(2)["variance"].size(-1), 2);
  EXPECT_TRUE(close(cluster(column.unsqueeze(1), short_run(100)).predictive(20).log_prob(grid.unsqueeze(1)),
                    density.log_prob(grid), 1e-4));
  std::ostringstream text;
  text << result;
  EXPECT_THAT(text.str(), testing::HasSubstr("among 80 points"));
}

TEST(Cluster, ThreadsAndTheLabelBudgetLeaveTheChainsAsTheyAre) {
  const Tensor points = six_normal_points().points;
  const Tensor global = at::detail::getDefaultCPUGenerator().get_state();
  const Clustering one = cluster(points, short_run(100).threads(1));
  EXPECT_TRUE(torch::equal(global, at::detail::getDefaultCPUGenerator().get_state()));
  EXPECT_TRUE(torch::equal(cluster(points, short_run(100).threads(2)).labels(), one.labels()));
  EXPECT_FALSE(torch::equal(one.labels()[0], one.labels()[1]));
  const Clustering sparse = cluster(points, short_run(100).max_labels(2 * 6 * 30));
  EXPECT_TRUE(torch::equal(sparse.labels(), one.labels().slice(1, 3, 100, 4)));
  EXPECT_TRUE(torch::equal(sparse.draws()["log_joint"], one.draws()["log_joint"]));
}

TEST(Cluster, DegenerateDataRunAndAreReported) {
  EXPECT_EQ(cluster(torch::tensor({2.5}), short_run(10)).point_estimate().item<int64_t>(), 0);
  const Clustering repeated = cluster(torch::tensor({2.0, 7.0}).repeat(200), short_run(20));
  EXPECT_EQ(repeated.point_estimate().max().item<int64_t>(), 1);
  EXPECT_TRUE(repeated.draws()["log_joint"].isfinite().all().item<bool>());
  const Tensor x = torch::randn({30}, make_generator(0), torch::kDouble);
  for (const Tensor& second : {torch::full_like(x, 0.1), 2 * x + 1}) {
    EXPECT_THAT(cluster(torch::stack({x, second}, 1), short_run(10)).warnings(),
                testing::Contains(testing::HasSubstr("drop that column")));
  }
}

TEST(Cluster, RefusesBadInput) {
  const Tensor points = six_normal_points().points;
  const auto refused = [&](const ClusterOptions& options, std::initializer_list<std::string> parts) {
    return throws([&] { cluster(points, options); }, parts);
  };
  const auto with = [](const ComponentPrior& prior) { return ClusterOptions().component(prior); };
  Tensor broken = points.clone();
  broken[3][1] = NAN;
  EXPECT_TRUE(throws([&] { cluster(broken); }, {"cluster", "points[3, 1]", "finite"}));
  EXPECT_TRUE(throws([&] { cluster(torch::zeros({0, 2})); }, {"[0, 2]", "not empty"}));
  EXPECT_TRUE(refused(with(BetaBernoulli()), {"points[0, 0]", "0 or 1"}));
  EXPECT_TRUE(refused(with(NormalInverseWishart().df(2)), {"df is 2", "above 2"}));
  EXPECT_TRUE(refused(with(NormalInverseWishart().mean(torch::zeros(2))), {"mean has shape [2]", "[3]"}));
  EXPECT_TRUE(refused(with(NormalInverseWishart().scale(torch::ones({3, 3}))), {"positive definite"}));
  EXPECT_TRUE(refused(with(NormalInverseWishart().scale(1e-14)), {"at most 1e5"}));
  EXPECT_TRUE(refused(ClusterOptions().particles(1), {"particles is 1", "at least 2"}));
  EXPECT_TRUE(refused(ClusterOptions().gibbs(false).split_merge(0), {"one must be on"}));
  EXPECT_TRUE(refused(ClusterOptions().initial(torch::arange(5)), {"initial has shape [5]", "[4, 6]"}));
  EXPECT_TRUE(refused(ClusterOptions().initial(torch::arange(6)).prior(PartitionPrior::finite_dirichlet(3)),
                      {"6 clusters", "at most 3"}));
  EXPECT_TRUE(throws([] { PartitionPrior::dirichlet_process(0); }, {"concentration"}));
  EXPECT_TRUE(throws([] { PartitionPrior::pitman_yor(1, 1); }, {"discount is 1", "[0, 1)"}));
  EXPECT_TRUE(throws([] { PartitionPrior::pitman_yor(-0.5, 0.5); }, {"concentration is -0.5"}));
  const Clustering result = cluster(points, short_run(10));
  EXPECT_TRUE(throws([&] { return result.components(7); }, {"clusters is 7", "no kept draw"}));
  EXPECT_TRUE(throws([&] { return result.co_clustering(torch::tensor({0, 6})); }, {"rows[1] is 6", "0 to 5"}));
}

}  // namespace
}  // namespace credence::test
