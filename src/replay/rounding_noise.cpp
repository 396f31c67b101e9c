#include "replay/rounding_noise.h"

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>

#include <limits>

#include "replay/agreement.h"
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

/// The `eager` results, each moved towards the replayed one by as much as rounding explains.
std::vector<Tensor> without_rounding_noise(const Program& program, const Checkpoint& start,
                                           std::span<const Tensor> parameters, const std::vector<Tensor>& results,
                                           std::vector<Tensor> eager) {
  if (parameters.empty() || eager.size() != results.size() || program.writes_externals()) return eager;
  const at::NoGradGuard no_grad;
  const at::Generator generator = at::detail::createCPUGenerator(0);
  std::vector<Tensor> unshaken(results.size());
  std::ranges::transform(results, unshaken.begin(), fresh_copy);
  std::vector<double> noise(results.size());
  for (int shake = 0; shake < kShakes; ++shake) {
    Program copy = program;
    std::vector<Tensor> changed;  // alive while the copy runs
    for (const Tensor& parameter : parameters) copy.move(parameter, changed.emplace_back(shaken(parameter, generator)));
    start.restore();
    if (!copy.run()) continue;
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

}  // namespace

std::vector<Tensor> parameters_among(std::span<const Watch> inputs) {
  std::vector<Tensor> parameters;
  for (const Watch& input : inputs) {
    const Tensor& tensor = input.tensor();
    if (tensor.requires_grad() && is_real(tensor.scalar_type()) && tensor.is_contiguous() && covers_storage(tensor))
      parameters.push_back(tensor);
  }
  return parameters;
}

bool agree_within_rounding_noise(const Program& program, const Checkpoint& start, std::span<const Tensor> parameters,
                                 const std::vector<Tensor>& results, const std::vector<Tensor>& eager, bool is_single) {
  return agree(results, eager, is_single) ||
         agree(results, without_rounding_noise(program, start, parameters, results, eager), is_single);
}

}  // namespace credence::replay
