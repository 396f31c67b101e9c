// A deep GP on any table: one column is the target, the others are the inputs, and held-out rows give the scores.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "support/columns.h"
#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

bool starts_as_number(const std::string& cell) {
  double value = 0;
  return static_cast<bool>(std::istringstream(cell) >> value);
}

/// [rows, 1] for numbers, and one indicator for each value of a text.
Tensor input_columns(const Table& table, int64_t index) {
  constexpr int64_t kMostValues = 100;
  const std::vector<std::string> values = table.categories(index);
  try {
    return table.column(index).unsqueeze(1);
  } catch (const std::invalid_argument&) {
    // Many numbers with a stray word among them are a fault in the file.
    const auto numbers = std::ranges::count_if(values, starts_as_number);
    if (numbers > 10 && 2 * numbers > std::ssize(values)) throw;
  }
  require(std::ssize(values) <= kMostValues, "column {:?} holds {} different texts, but at most {} can be coded",
          table.names()[index], values.size(), kMostValues);
  return torch::one_hot(table.codes(index)).to(torch::kDouble);
}

/// Line `split` of the file lists the test rows, counted from 0.
Tensor listed_test_rows(const std::string& path, int64_t split, int64_t rows) {
  std::ifstream file(path);
  require(file.good() && !std::filesystem::is_directory(path), "--splits is {:?}, but that file cannot be read", path);
  std::string line;
  for (int64_t seen = 0; seen <= split; ++seen) {
    require(!std::getline(file, line).fail(), "--split is {}, but {} has {} lines; the first is split 0", split, path,
            seen);
  }
  std::ranges::replace(line, ',', ' ');
  std::istringstream words(line);
  Tensor is_test = torch::zeros({rows}, torch::kBool);
  auto marks = is_test.accessor<bool, 1>();
  for (std::string word; words >> word;) {
    const int64_t row = whole_number(word).value_or(-1);
    require(row >= 0 && row < rows, "{}: split {} lists {:?}, but the rows are 0 to {}", path, split, word, rows - 1);
    require(!std::exchange(marks[row], true), "{}: split {} lists row {} twice", path, split, row);
  }
  return is_test;
}

/// [rows], true for the held-out ones.
Tensor test_rows(const Arguments& arguments, int64_t rows) {
  const auto& flags = arguments.flags;
  require(flags.contains("--splits") == flags.contains("--split"), "--splits and --split must be given together");
  Tensor is_test = flags.contains("--splits")
                       ? listed_test_rows(flags.at("--splits"), arguments.integer("--split", 0), rows)
                       : torch::randperm(rows) < (rows + 9) / 10;
  const auto count = is_test.sum().item<int64_t>();
  require(count > 0 && rows - count > 1, "the split has {} test and {} training rows, but needs at least 1 and 2",
          count, rows - count);
  return is_test;
}

void plot(const History& history, const Distribution& p, const Tensor& y, const std::string& name,
          const std::filesystem::path& path) {
  Figure figure;
  const Tensor loss = torch::tensor(history.loss, torch::kDouble);
  figure.panel("Training", "epoch", "negative ELBO for one row").line(torch::arange(loss.size(0)), loss);

  const Tensor ends = torch::stack({y.min(), y.max()});
  const Tensor draws = p.sample({1000});
  figure.panel("Test rows, with 95% intervals", name, "prediction")
      .error_bars(y, draws.quantile(0.025, 0), draws.quantile(0.975, 0), {.alpha = 0.3})
      .line(ends, ends, {.color = kGrey})
      .scatter(y, p.mean());

  const Tensor levels = torch::linspace(0, 1, 51, y.options());
  const Tensor shares = ((draws <= y).to(y.dtype()).mean(0) <= levels).to(y.dtype()).mean(0);
  figure.panel("Calibration", "predicted quantile", "share of test rows below it")
      .line(levels, levels, {.color = kGrey})
      .line(levels, shares);
  figure.save(path);
}

Metrics regression(const Arguments& arguments) {
  seed(arguments.seed);
  const int64_t depth = arguments.integer("--layers", 1);
  const std::string& noise = arguments.flags.at("--noise");
  require(noise == "student-t" || noise == "gaussian", "--noise is {:?}, but must be student-t or gaussian", noise);
  const Table table = read_table(arguments.data);
  require(table.columns() > 1, "{} has one column, but needs a target and an input", arguments.data.string());
  const int64_t target = named_column(table, arguments, "--target");
  const std::string& name = table.names()[target];
  const Tensor y = table.matrix({target});
  std::vector<Tensor> inputs;
  for (int64_t index = 0; index < table.columns(); ++index) {
    if (index != target) inputs.push_back(input_columns(table, index));
  }
  const Tensor x = torch::cat(inputs, 1);

  const Tensor is_test = test_rows(arguments, table.rows());
  const Tensor train_y = y.index({~is_test});
  const Tensor test_y = y.index({is_test});
  require(!train_y.min().equal(train_y.max()), "the target {:?} is the same in every training row", name);
  fmt::print("Predicting {:?} from {} inputs, with {} training and {} test rows\n", name, x.size(1), train_y.size(0),
             test_y.size(0));

  // Real errors have heavier tails than a normal. Allowing for that costs little where they do not.
  auto options = DeepGPOptions().layers(depth);
  if (noise == "student-t") options.likelihood(layers::StudentTLikelihood(8.0));
  const Sequential model = deep_gp(options);
  const History history =
      fit(model, x.index({~is_test}), train_y, arguments.resumable(deep_gp_fit_options(train_y.size(0))));
  std::cout << summary(model);

  const Distribution p = predict(model, x.index({is_test}), PredictOptions().samples(200));
  plot(history, p, test_y, name, arguments.out / "regression.png");
  return {{"test_log_likelihood", p.log_prob(test_y).mean().item<double>()},
          {"test_rmse", (p.mean() - test_y).square().mean().sqrt().item<double>()},
          {"fit_seconds", history.seconds}};
}

}  // namespace

int main(int argc, char** argv) {
  return run_example(
      argc, argv, "regression", "quakes.csv", regression,
      {{"--target", "COLUMN", "Name or index of the target: 0 is the first column, -1 the last", "-1"},
       {"--splits", "FILE", "A line of test rows, counted from 0, for each split; by default a random tenth"},
       {"--split", "K", "The line of that file, counted from 0"},
       {"--layers", "L", "Number of GP layers", "2"},
       {"--noise", "KIND", "student-t, with 8 degrees of freedom, or gaussian", "student-t"}});
}
