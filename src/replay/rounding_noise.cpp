#include "replay/rounding_noise.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <limits>

#include "replay/copies.h"

namespace credence::replay {
namespace {

// Two draws of the noise rarely differ by this factor, and the largest of several almost never falls so short.
constexpr int kShakes = 3;
constexpr double kNoiseMargin = 8;

Tensor shaken(const Tensor& parameter, const at::Generator& generator) {
  const double unit = parameter.scalar_type() == at::kFloat ? std::numeric_limits<float>::epsilon()
                                                            : std::numeric_limits<double>::epsilon();
  return parameter * (1 + unit * at::randn(parameter.sizes(), generator, parameter.options()).sign());
}

bool is_real_result(const Tensor& result) {
  return result.defined() && result.is_floating_point() && result.numel() > 0;
}

}  // namespace

std::vector<Tensor> without_rounding_noise(const Program& program, const Checkpoint& start,
                                           std::span<const Watch> inputs, const std::vector<Tensor>& results,
                                           std::vector<Tensor> eager) {
  if (eager.size() != results.size() || program.writes_externals()) return eager;
  const at::NoGradGuard no_grad;
  const at::Generator generator = at::detail::createCPUGenerator(0);
  std::vector<Tensor> unshaken(results.size());
  std::ranges::transform(results, unshaken.begin(), fresh_copy);
  std::vector<double> noise(results.size());
  for (int shake = 0; shake < kShakes; ++shake) {
    Program copy = program;
    std::vector<Tensor> parameters;  // alive while the copy runs
    for (const Watch& input : inputs) {
      const Tensor& tensor = input.tensor();
      if (!tensor.requires_grad() || !is_real(tensor.scalar_type()) || !tensor.is_contiguous() ||
          !covers_storage(tensor))
        continue;
      copy.move(tensor, parameters.emplace_back(shaken(tensor, generator)));
    }
    start.restore();
    if (parameters.empty() || !copy.run()) continue;
    for (size_t i = 0; i < results.size(); ++i) {
      if (is_real_result(results[i]))
        noise[i] = std::max(noise[i], (results[i] - unshaken[i]).nan_to_num(0, 0, 0).abs().max().item<double>());
    }
  }
  start.restore();
  std::ignore = program.run();
  for (size_t i = 0; i < results.size(); ++i) {
    if (noise[i] == 0 || !is_real_result(eager[i]) || eager[i].sizes() != results[i].sizes()) continue;
    const double reach = kNoiseMargin * noise[i];
    eager[i] =
        eager[i] + (results[i] - eager[i]).nan_to_num(0, 0, 0).to(at::kDouble).clamp(-reach, reach).type_as(eager[i]);
  }
  return eager;
}

}  // namespace credence::replay
