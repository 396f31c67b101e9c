// A GP classifier for a table whose last column is the class. By default: whether women of Pima heritage have diabetes.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <iostream>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

struct Labelled {
  Tensor x;
  Tensor y;

  [[nodiscard]] Labelled rows(const Tensor& which) const { return {x.index({which}), y.index({which})}; }
};

/// The rows of a table, with each label's place among `classes`.
Labelled labelled(const Table& table, const std::vector<std::string>& classes) {
  std::vector<Tensor> features;
  for (int64_t column = 0; column + 1 < table.columns(); ++column) features.push_back(table.column(column));
  std::vector<int64_t> places;
  for (const std::string& label : table.categories(-1)) {
    const auto found = std::ranges::find(classes, label);
    require(found != classes.end(), "the test table has the class \"{}\", which the training table lacks", label);
    places.push_back(found - classes.begin());
  }
  return {torch::stack(features, 1), torch::tensor(places).index({table.codes(-1)})};
}

/// The training and the test rows: from a second table if there is one, and otherwise a random quarter is held out.
std::pair<Labelled, Labelled> split(const Table& table, const Arguments& arguments) {
  const std::vector<std::string> classes = table.categories(-1);
  const Labelled all = labelled(table, classes);
  std::filesystem::path path = arguments.data.parent_path() / "pima_test.csv";
  if (arguments.flags.contains("--test")) {
    path = arguments.flags.at("--test");
  } else if (arguments.data.filename() != "pima_train.csv" || !exists(path)) {
    const Tensor order = torch::randperm(table.rows());
    return {all.rows(order.slice(0, table.rows() / 4)), all.rows(order.slice(0, 0, table.rows() / 4))};
  }
  const Table test = read_table(path);
  require(test.names() == table.names(), "the test table has the columns {}; they must be {}", test.names(),
          table.names());
  return {all, labelled(test, classes)};
}

/// The probability of class `label` over the two features that follow it most closely, with the others at their median.
void plot_plane(Figure& figure, const Sequential& model, const Table& table, const Labelled& test, int64_t label) {
  constexpr int64_t kSide = 50;
  const Tensor is_class = (test.y == label).to(test.x.dtype()).unsqueeze(1);
  const Tensor correlation = torch::cat({is_class, test.x}, 1).t().corrcoef()[0].slice(0, 1);
  const Tensor order = correlation.nan_to_num().abs().argsort(0, /*descending=*/true);
  const Tensor grid = std::get<0>(test.x.median(0)).repeat({kSide, kSide, 1});
  std::array<int64_t, 2> columns{};
  std::array<Range, 2> ranges;
  for (const int axis : {0, 1}) {
    columns.at(axis) = order[axis].item<int64_t>();
    const Tensor values = test.x.select(1, columns.at(axis));
    const Range range{values.min().item<double>(), values.max().item<double>()};
    if (range.low == range.high) return;
    ranges.at(axis) = range;
    grid.select(2, columns.at(axis)).copy_(torch::linspace(range.low, range.high, kSide).unsqueeze(axis));
  }
  const Tensor probability = predict(model, grid.flatten(0, 1)).log_prob(torch::full({1}, label)).exp();
  figure
      .panel(fmt::format("P({}), and the test rows", table.categories(-1)[label]), table.names()[columns[0]],
             table.names()[columns[1]])
      .heatmap(probability.view({kSide, kSide}), ranges[0], ranges[1])
      .scatter_by_label(test.x.select(1, columns[0]), test.x.select(1, columns[1]), test.y);
}

/// How often a class is the true one, against its probability, in bins with equal numbers of rows.
void plot_calibration(Panel& panel, const Tensor& probability, const Tensor& is_class) {
  std::vector<Tensor> stated;
  std::vector<Tensor> actual;
  for (const Tensor& bin : probability.argsort().chunk(8)) {
    stated.push_back(probability.index({bin}).mean());
    actual.push_back(is_class.index({bin}).to(probability.dtype()).mean());
  }
  const Tensor ends = torch::arange(2);
  panel.line(ends, ends, {.color = kGrey}).scatter(torch::stack(stated), torch::stack(actual), {.size = 2});
}

Metrics gp_classification(const Arguments& arguments) {
  seed(arguments.seed);
  const Table table = read_table(arguments.data);
  require(table.columns() >= 2, "the table has one column; it needs features, and then the class");
  const int64_t classes = std::ssize(table.categories(-1));
  require(classes >= 2 && classes <= std::min<int64_t>(table.rows() / 2, 100),
          "the last column, \"{}\", has {} distinct values in {} rows; it must hold 2 to 100 classes, and at most one "
          "for every two rows",
          table.names().back(), classes, table.rows());
  const auto [train, test] = split(table, arguments);

  // Two classes need one latent function, and more need one each.
  const auto model = Sequential(layers::Standardize(), layers::GP(classes == 2 ? 1 : classes),
                                classes == 2 ? Stage(layers::BernoulliLikelihood()) : layers::SoftmaxLikelihood());
  const History history = fit(model, train.x, train.y, arguments.resumable());
  std::cout << summary(model);
  const Evaluation scores = evaluate(model, test.x, test.y);

  const int64_t shown = classes - 1;
  Figure figure({.columns = 2});
  if (test.x.size(0) > 1 && test.x.size(1) > 1) plot_plane(figure, model, table, test, shown);
  plot_calibration(figure.panel("Calibration on the test rows", "probability", "share"),
                   predict(model, test.x).log_prob(torch::full({1}, shown)).exp(), test.y == shown);
  figure.save(arguments.out / "gp_classification.png");

  // For comparison: always giving the classes their shares in the training rows.
  const Tensor counts = train.y.bincount({}, classes).to(torch::kDouble) + 0.5;
  const Tensor log_shares = (counts / counts.sum()).log();
  return {{"test_accuracy", scores.accuracy.value_or(NAN)},
          {"test_log_density", scores.log_density},
          {"calibration_error", scores.calibration_error.value_or(NAN)},
          {"baseline_accuracy", (test.y == log_shares.argmax()).to(torch::kDouble).mean().item<double>()},
          {"baseline_log_density", log_shares.index({test.y}).mean().item<double>()},
          {"fit_seconds", history.seconds}};
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(
      argc, argv, "gp_classification", "pima_train.csv", gp_classification,
      {{"--test", "FILE", "A table of test rows; by default Pima's own, or a random quarter of --data"}});
}
