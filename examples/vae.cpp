// A variational autoencoder for small square images. Each row of the data holds the pixels, then perhaps a label.
#include <credence/credence.h>
#include <credence/tables/read_table.h>

#include <cmath>

#include "support/example.h"
#include "support/figure.h"

namespace {

using namespace credence;
using namespace credence::examples;

constexpr int64_t kHidden = 128;
constexpr int64_t kLatent = 8;

Metrics vae(const Arguments& arguments) {
  seed(arguments.seed);
  const Tensor table = read_table(arguments.data).matrix().to(torch::kFloat);
  const auto side = static_cast<int64_t>(std::sqrt(table.size(1)));
  const int64_t pixels = side * side;
  require(table.size(1) - pixels <= 1 && side > 1 && table.size(0) >= 10,
          "the data have {} rows of {} columns; they must be 10 or more square images, each with at most one label "
          "after it",
          table.size(0), table.size(1));
  const Tensor grey = table.narrow(1, 0, pixels);
  const Tensor images = (grey > grey.max() / 2).to(torch::kFloat);
  const Tensor labels = table.size(1) > pixels ? table.select(1, -1) : torch::zeros({table.size(0)});
  const Tensor is_test = torch::arange(table.size(0)) % 5 == 0;
  const Tensor train = images.index({is_test.logical_not()});
  const Tensor test = images.index({is_test});

  const auto encoder = Sequential(layers::Dense(kHidden), torch::nn::ReLU(), layers::Dense(2 * kLatent),
                                  layers::IndependentNormal(kLatent), layers::KLDivergence());
  const auto decoder = Sequential(layers::Dense(kHidden), torch::nn::ReLU(), layers::Dense(pixels),
                                  layers::IndependentBernoulli(pixels));
  const auto model = Sequential(encoder, decoder);
  // About 4,600 steps, which is 200 epochs of the bundled digits.
  const int64_t epochs = std::max<int64_t>(4600 / ((train.size(0) + 63) / 64), 10);
  const History history =
      fit(model, train, train, arguments.resumable().epochs(epochs).batch_size(64).learning_rate(1e-3));

  const torch::NoGradGuard no_grad;
  double test_elbo = 0;
  for (const Tensor& batch : test.split(256)) {
    const auto mean = loss(model, {batch, batch}, LossOptions().samples(100)).total.item<double>();
    test_elbo -= mean * static_cast<double>(batch.size(0)) / static_cast<double>(test.size(0));
  }

  const Tensor shown = test.index({torch::randperm(test.size(0)).slice(0, 0, 36)});
  const Tensor codes = predict(encoder, test).mean();
  const Tensor plane = codes.mm(std::get<2>(torch::linalg_svd(codes - codes.mean(0), false)).t());
  const auto pictures = [side](const Tensor& rows) { return rows.reshape({-1, side, side}); };

  Figure figure({.columns = 2});
  figure.panel("Test images").images(pictures(shown));
  figure.panel("Reconstructions").images(pictures(predict(model, shown).mean()));
  figure.panel("Samples").images(pictures(predict(decoder, torch::randn({36, kLatent})).mean()));
  figure.panel("Latent means of the test images", "first principal axis", "second principal axis")
      .scatter_by_label(plane.select(1, 0), plane.select(1, 1), labels.index({is_test}));
  figure.save(arguments.out / "vae.png");

  return {{"test_elbo", test_elbo}, {"train_elbo", -history.loss.back()}, {"fit_seconds", history.seconds}};
}

}  // namespace

int main(int argc, char** argv) { return run_example(argc, argv, "vae", "digits.csv", vae); }
