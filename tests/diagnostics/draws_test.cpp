#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/core/tasks.h>
#include <credence/diagnostics/convergence.h>
#include <credence/diagnostics/draws.h>
#include <credence/diagnostics/pareto.h>

#include <fstream>
#include <sstream>

#include "diagnostics/chains.h"
#include "support/expect.h"

namespace credence::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Tensor white(at::IntArrayRef shape) { return at::randn(shape, make_generator(1), at::kDouble); }
std::string printed(const auto& value) { return (std::ostringstream() << value).str(); }

TEST(Convergence, MatchesArviz) {
  for (const auto& [chains, draws] : {std::pair(4, 1000), std::pair(3, 201), std::pair(2, 10)}) {
    const std::string size = fmt::format(" {}x{}", chains, draws);
    SCOPED_TRACE(size);
    const Tensor x = chains_of_each_kind(chains, draws);
    EXPECT_TRUE(close(rhat(x), arviz("rhat" + size), 1e-9));
    EXPECT_TRUE(close(ess_bulk(x), arviz("ess_bulk" + size), 1e-9));
    EXPECT_TRUE(close(ess_tail(x), arviz("ess_tail" + size), 1e-9));
    EXPECT_TRUE(close(ess_tail(x, 0.89), arviz("ess_tail_default" + size), 1e-9));
    EXPECT_TRUE(close(ess_mean(x), arviz("ess_mean" + size), 1e-9));
    EXPECT_TRUE(close(mcse_mean(x), arviz("mcse_mean" + size), 1e-9));
    EXPECT_TRUE(close(mcse_sd(x), arviz("mcse_sd" + size), 1e-9));
    EXPECT_TRUE(close(ebfmi(x.select(2, 1)), arviz("ebfmi" + size), 1e-9));
  }
}

TEST(Convergence, TakesAnyLayoutTypeAndScale) {
  const Tensor x = chains_of_each_kind(4, 1000);
  const Tensor expected = ess_bulk(x);
  EXPECT_TRUE(close(ess_bulk(x.view({4, 1000, 2, 4}).transpose(2, 3)), expected.view({2, 4}).t()));
  EXPECT_TRUE(close(ess_bulk(x.to(at::kFloat)), expected, 1e-4));
  EXPECT_TRUE(close(ess_bulk(x.select(2, 7).to(at::kLong)), expected[7]));
  EXPECT_TRUE(close(ess_mean(x * 1e-30), ess_mean(x)));
  // An autoregression with memory m is worth (1 - m) / (1 + m) of its draws.
  EXPECT_NEAR(ess_mean(autoregression(1, 100'000, 0.75)).item<double>(), 100'000 / 7.0, 700);
  EXPECT_GT(rhat(at::arange(100).view({1, 100})).item<double>(), 2);
  EXPECT_TRUE(rhat(white({4, 3})).isnan().item<bool>());
  EXPECT_TRUE(throws([] { rhat(at::zeros({5})); }, {"rhat", "[5]", "[chain, draw, ...]"}));
  EXPECT_TRUE(throws([&] { ess_tail(x, 1); }, {"probability is 1"}));
}

TEST(Draws, SummarisesEachElement) {
  const Tensor x = chains_of_each_kind(3, 201);
  const Draws draws(Values{{"x", x.view({3, 201, 2, 4})}, {"none", at::zeros({3, 201, 0})}});
  const ElementSummary& row = draws.summary()["x[1, 2]"];
  const Tensor column = x.select(2, 6);
  EXPECT_TRUE(
      close(at::tensor({row.mean, row.sd, row.q5, row.median, row.q95}),
            at::stack({column.mean(), column.std(), column.quantile(0.05), column.median(), column.quantile(0.95)})));
  EXPECT_NEAR(draws.max_rhat(), arviz("rhat 3x201").max().item<double>(), 1e-9);
  EXPECT_NEAR(draws.min_ess_bulk(), arviz("ess_bulk 3x201").min().item<double>(), 1e-8);
  EXPECT_NEAR(draws.min_ess_tail(), arviz("ess_tail 3x201").min().item<double>(), 1e-8);
  EXPECT_EQ(draws.flat()["x"].sizes(), at::IntArrayRef({603, 2, 4}));
  EXPECT_THAT(printed(draws), AllOf(HasSubstr("x[1, 3]"), HasSubstr("should not be trusted"), HasSubstr("R-hat is"),
                                    HasSubstr("bulk effective sample size")));
  EXPECT_TRUE(throws([&] { Draws(Values{{"x", x}, {"y", x[0]}}); }, {"y", "[201, 8]", "[3, 201]"}));
}

TEST(Draws, ConstantElementsRaiseNoAlarm) {
  const Tensor factor = white({4, 500, 3, 3}).tril();
  const Tensor angle = white({4, 500}).cumsum(1);
  const Draws draws(Values{{"factor", factor}, {"one", angle.sin().square() + angle.cos().square()}});
  EXPECT_THAT(draws.warnings(), IsEmpty());
  EXPECT_LT(draws.max_rhat(), 1.01);
  EXPECT_TRUE(draws.summary()["factor[0, 1]"].is_constant);
  EXPECT_TRUE(draws.summary()["one"].is_constant);
  EXPECT_THAT(printed(draws), AllOf(HasSubstr("constant"), HasSubstr("no problem"), Not(HasSubstr("nan"))));
}

TEST(Draws, StuckChainsRaiseOne) {
  const Tensor x = white({4, 500, 2});
  const Tensor one_stuck = x.clone();
  one_stuck[2].fill_(0.1);
  EXPECT_THAT(Draws(Values{{"x", one_stuck}}).warnings(), Contains(HasSubstr("Chain 2 never moved")));
  EXPECT_THAT(Draws(Values{{"x", at::ones({2, 500})}}).warnings(), Contains(HasSubstr("Chains 0, 1 never moved")));
  const Tensor one_coordinate = x.clone();
  one_coordinate.select(2, 1).fill_(0.1);
  EXPECT_THAT(Draws(Values{{"x", one_coordinate}}, {}, one_coordinate).warnings(),
              ElementsAre(HasSubstr("coordinate 1 never moved")));
  const Draws apart(Values{{"x", x}, {"level", at::arange(4).view({4, 1}).expand({4, 500})}});
  EXPECT_EQ(apart.max_rhat(), INFINITY);
  EXPECT_FALSE(apart.is_reliable());
  EXPECT_TRUE(Draws::independent({{"x", at::ones({1, 500})}}).is_reliable());
}

TEST(Draws, ReportsTheSamplersTrouble) {
  const Values values{{"x", white({4, 500})}};
  const Tensor flags = at::arange(2000).view({4, 500}) < 3;
  const Draws diverged(values, {{"diverging", flags}, {"energy", white({4, 500})}});
  EXPECT_EQ(diverged.divergences(), 3);
  EXPECT_THAT(diverged.warnings(), ElementsAre(HasSubstr("3 of 2000 transitions diverged")));
  EXPECT_THAT(Draws(values, {{"reached_max_treedepth", flags}}).warnings(), ElementsAre(HasSubstr("tree depth")));
  EXPECT_THAT(Draws(values, {{"energy", autoregression(4, 500, 0.95)}}).warnings(), ElementsAre(HasSubstr("E-BFMI")));
  const Draws broken(Values{{"x", values["x"]}, {"y", values["x"].log()}});
  EXPECT_THAT(broken.warnings(), ElementsAre(HasSubstr("not finite for y")));
  EXPECT_TRUE(std::isnan(broken.max_rhat()));
  EXPECT_FALSE(Draws(Values{{"x", white({4, 3})}}).is_reliable());
  EXPECT_FALSE(Draws().is_reliable());

  const Draws sound(values);
  Draws marked = sound;
  marked.add_warning("Something else.");
  EXPECT_TRUE(sound.is_reliable());
  EXPECT_THAT(printed(marked), HasSubstr("- Something else."));
}

TEST(Draws, ThreadsShareOneSummary) {
  const Draws draws(Values{{"x", white({4, 500, 40})}});
  std::vector<const ElementSummary*> seen(4);
  run_tasks(4, 4, [&](int64_t task, const std::stop_token&) { seen[task] = &Draws(draws).summary()["x[39]"]; });
  EXPECT_THAT(seen, testing::Each(&draws.summary().rows.back()));
  EXPECT_THAT(printed(draws), HasSubstr("28 more of x"));
}

TEST(Draws, WritesCmdStansFormat) {
  const std::filesystem::path folder = testing::TempDir() + fmt::format("credence_draws_{}", getpid());
  const Tensor one = at::full({2, 1}, 0.1, at::kDouble);
  const Draws draws({{"m", at::arange(12).view({2, 1, 2, 3})}, {"=a,b", one}, {"_a.b", one}, {"0.w__", one}},
                    {{"diverging", one > 0}, {"lp", -one}, {"swaps", one}});
  draws.write_csv(folder);
  std::ifstream file(folder / "chain_2.csv");
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with('#')) lines.push_back(line);
  }
  EXPECT_THAT(lines, ElementsAre("lp__,divergent__,swaps__,m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3,_a_b,_a_b_2,_0_w__1",
                                 "-0.1,1,0.1,6,9,7,10,8,11,0.1,0.1,0.1"));
  EXPECT_TRUE(throws([&] { draws.write_csv(folder / "chain_1.csv"); }, {"write_csv", "chain_1.csv"}));
  std::filesystem::remove_all(folder);
}

TEST(Pareto, MatchesArviz) {
  for (const auto& [count, k, relative_ess] :
       {std::tuple(4000, 0.3, 1.0), std::tuple(4000, 0.9, 0.5), std::tuple(100, 0.6, 1.0)}) {
    const SmoothedWeights smoothed = pareto_smooth(-k * uniforms(count).log(), relative_ess);
    const Tensor ordered = std::get<0>(smoothed.log_weights.sort());
    EXPECT_TRUE(close(
        at::stack({at::scalar_tensor(smoothed.k, at::kDouble), ordered[0], ordered[-10], ordered[-2], ordered[-1]}),
        arviz(fmt::format("pareto {} {}", count, k)), 1e-9));
  }
}

TEST(Pareto, HandlesDegenerateWeights) {
  // U^-k has a Pareto tail of shape k.
  EXPECT_NEAR(pareto_smooth(-0.8 * uniforms(200'000).log()).k, 0.8, 0.12);
  const SmoothedWeights equal = pareto_smooth(1e-13 * white({1000}) - 500);
  EXPECT_EQ(equal.k, 0);
  EXPECT_TRUE(close(equal.log_weights.exp(), at::full({1000}, 1e-3, at::kDouble)));
  for (const double spread : {50.0, 500.0, 1e5}) {
    const SmoothedWeights wild = pareto_smooth(spread * white({1000}));
    EXPECT_GT(wild.k, 1) << spread;
    EXPECT_NEAR(wild.log_weights.exp().sum().item<double>(), 1, 1e-12);
  }
  EXPECT_LT(pareto_smooth(white({1000}).clamp_min(0).log()).k, 0.3);
  EXPECT_EQ(pareto_smooth(white({10})).k, INFINITY);
  EXPECT_TRUE(throws([] { pareto_smooth(at::tensor({0.0, 1.0, -1.0}).log()); }, {"log_weights[2]", "nan"}));
  EXPECT_TRUE(throws([] { pareto_smooth(at::zeros({30}).log()); }, {"every weight is zero"}));
}

}  // namespace
}  // namespace credence::test
