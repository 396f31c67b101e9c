// Trains, saves and exports the motorcycle model, with credence::credence alone. usage: motorcycle motor.csv
#include <credence/credence.h>
#include <torch/csrc/jit/serialization/import.h>

#include <fstream>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  using namespace credence;
  require(argc == 2, "usage: motorcycle motor.csv");
  std::ifstream file(argv[1]);
  std::vector<double> values;
  std::string line;
  std::getline(file, line);
  while (std::getline(file, line)) {
    values.insert(values.end(), {std::stod(line), std::stod(line.substr(line.find(',') + 1))});
  }
  const Tensor data = torch::tensor(values, torch::kDouble).view({-1, 2});
  const Tensor x = data.slice(1, 0, 1) / data.select(1, 0).max();
  const Tensor y = (data.slice(1, 1) - data.select(1, 1).mean()) / data.select(1, 1).std();

  seed(0);
  const auto model =
      Sequential(layers::LatentVariable(1), layers::GP(layers::GPOptions(1).inducing(20)),
                 layers::GP(layers::GPOptions(1).inducing(20).mean(means::Identity())), layers::GaussianLikelihood());
  fit(model, x, y, FitOptions().epochs(3000));
  save(model, "model.safetensors");
  export_torchscript(load("model.safetensors"), x, "model.pt");

  const Tensor mean = torch::jit::load("model.pt").forward({x}).toTuple()->elements()[0].toTensor();
  const double unexplained = (mean - y).square().mean().item<double>();
  std::cout << "the exported model leaves " << unexplained << " of the variance\n";
  return unexplained < 0.35 ? 0 : 1;
}
