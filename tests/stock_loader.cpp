// Runs each exported NAME.pt in a folder, and compares it with NAME.expected. It links only LibTorch.
#include <ATen/ATen.h>
#include <torch/csrc/jit/serialization/import.h>

#include <filesystem>
#include <iostream>

namespace {

bool agrees(std::filesystem::path path) {
  torch::jit::Module module = torch::jit::load(path.string());
  const c10::IValue cases = torch::jit::load(path.replace_extension(".expected").string()).attr("cases");
  const auto is_close = [](const c10::IValue& actual, const at::Tensor& expected) {
    return actual.toTensor().sizes() == expected.sizes() && at::allclose(actual.toTensor(), expected, 1e-8, 1e-8);
  };
  return std::ranges::all_of(cases.toListRef(), [&](const c10::IValue& each) {
    const std::vector<at::Tensor> own = each.toTensorVector();  // x, y, mean, variance, log_prob
    const auto moments = module.forward({own[0]}).toTuple();
    return is_close(moments->elements()[0], own[2]) && is_close(moments->elements()[1], own[3]) &&
           is_close(module.run_method("log_prob", own[0], own[1]), own[4]) &&
           module.run_method("sample", own[0], 2).toTensor()[1].sizes() == own[2].sizes();
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  int files = 0;
  int right = 0;
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    if (entry.path().extension() != ".pt") continue;
    ++files;
    if (agrees(entry.path())) {
      ++right;
    } else {
      std::cout << entry.path() << " differs\n";
    }
  }
  std::cout << right << " of " << files << " files agree\n";
  return files > 0 && right == files ? 0 : 1;
}
