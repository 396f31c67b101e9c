// A convolutional classifier with a posterior over every weight. Each row of the data holds the pixels of a square
// image, then its label.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <cmath>
#include <iostream>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

Sequential classifier(int64_t side, int64_t classes) {
  const auto convolution = [](int64_t channels, int64_t size, int64_t stride) {
    return layers::ConvVariational(layers::ConvVariationalOptions(channels, size).stride(stride).padding(torch::kSame));
  };
  const int64_t stride = (side + 15) / 16;  // large images shrink at once
  return Sequential(convolution(8, 2 * stride + 1, stride), torch::nn::ReLU(), convolution(16, 3, 2), torch::nn::ReLU(),
                    torch::nn::Flatten(), layers::DenseVariational(classes), layers::Categorical(classes));
}

Metrics bayesian_cnn(const Arguments& arguments) {
  seed(arguments.seed);
  const Tensor table = read_table(arguments.data).matrix().to(torch::kFloat);
  const auto side = static_cast<int64_t>(std::sqrt(table.size(1) - 1));
  require(side * side + 1 == table.size(1) && side > 1 && table.size(0) >= 10,
          "the data have {} rows of {} columns; they must be 10 or more square images, each with a label after it",
          table.size(0), table.size(1));
  const Tensor pixels = table.slice(1, 0, -1).reshape({-1, 1, side, side});
  const Tensor images = pixels / pixels.abs().max();
  const auto [names, labels] = torch::_unique(table.select(1, -1), /*sorted=*/true, /*return_inverse=*/true);
  require(names.equal(names.round()), "the last column holds fractions; it must hold labels, as whole numbers");
  const Tensor is_test = torch::arange(table.size(0)) % 5 == 0;  // so that a table may be sorted by label
  const Tensor x = images.index({is_test.logical_not()});
  const Tensor test = images.index({is_test});
  const Tensor test_labels = labels.index({is_test});

  const Sequential model = classifier(side, names.size(0));
  const History history = fit(model, x, labels.index({is_test.logical_not()}), arguments.resumable().batch_size(64));
  std::cout << summary(model);
  const Evaluation score = evaluate(model, test, test_labels);

  const Tensor log_probs = predict(model, test).log_prob(torch::arange(names.size(0)).unsqueeze(1));  // [classes, rows]
  const auto [log_confidence, guess] = log_probs.max(0);
  const Tensor order = log_confidence.argsort(int64_t{0}, /*descending=*/true);
  const int64_t rows = order.size(0);
  const Tensor kept = torch::arange(1, rows + 1);
  const Tensor accuracy = (guess == test_labels).index({order}).cumsum(0) / kept;
  const Tensor confidence = log_confidence.exp().index({order}).cumsum(0) / kept;

  Figure figure;
  figure.panel("The most certain test images").images(test.index({order.slice(0, 0, 36)}).squeeze(1));
  figure.panel("The least certain").images(test.index({order.flip(0).slice(0, 0, 36)}).squeeze(1));
  figure.panel("Answering only when certain", "share of the test images answered", "among those")
      .line(kept / rows, accuracy, {.label = "accuracy"})
      .line(kept / rows, confidence, {.color = kOrange, .label = "confidence"});
  figure.save(arguments.out / "bayesian_cnn.png");

  return {{"test_accuracy", score.accuracy.value_or(NAN)},
          {"test_log_density", score.log_density},
          {"calibration_error", score.calibration_error.value_or(NAN)},
          {"accuracy_of_surest_80_percent", accuracy[rows * 4 / 5].item<double>()},
          {"fit_seconds", history.seconds}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "bayesian_cnn", "digits.csv", bayesian_cnn); }
