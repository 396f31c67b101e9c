// Runs an exported model on six rows of three ones. It links only LibTorch.
#include <ATen/ATen.h>
#include <torch/csrc/jit/serialization/import.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  torch::jit::Module module = torch::jit::load(argv[1]);
  const at::Tensor x = at::ones({6, 3});
  std::cout.precision(17);
  std::cout << module.forward({x}).toTuple()->elements()[0].toTensor().sum().item<double>() << '\n';
  return module.run_method("sample", x, 2).toTensor().size(0) == 2 ? 0 : 1;
}
