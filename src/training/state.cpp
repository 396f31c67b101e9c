#include "training/state.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/math/scalar_functions.h>

#include <cmath>
#include <ranges>

#include "model/data.h"
#include "replay/checkpoint.h"

namespace credence {
namespace {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// A shared tensor comes once, under its first name.
NamedTensors tensors_to_keep(const torch::nn::Module& model) {
  NamedTensors all = distinct_parameters(model).pairs();
  for (const auto& buffer : model.named_buffers()) {
    if (std::ranges::none_of(all, [&](const auto& each) { return each.second.is_same(buffer.value()); }))
      all.push_back(buffer.pair());
  }
  return all;
}

NamedTensors named_members(const Batch& data) {
  NamedTensors all;
  for (size_t i = 0; i < data.x.size(); ++i) all.emplace_back(member_name("x", data.x, i), data.x[i]);
  for (size_t i = 0; i < data.y.size(); ++i) all.emplace_back(member_name("y", data.y, i), data.y[i]);
  if (data.weights.defined()) all.emplace_back("weights", data.weights);
  return all;
}

std::string layout_lines(const NamedTensors& tensors, int64_t from_dim) {
  std::string text;
  for (const auto& [name, tensor] : tensors) {
    text += fmt::format("{} of shape {} and dtype {}\n", name, tensor.sizes().slice(from_dim),
                        c10::toString(tensor.scalar_type()));
  }
  return text;
}

/// Calls `visit` on each figure of an evaluation, and on the number of its heads, as an optional number.
template <class Visit>
void visit_figures(Evaluation& evaluation, const Visit& visit, bool is_head = false) {
  std::optional<double> log_density = evaluation.log_density;
  for (auto* figure :
       {&log_density, &evaluation.elbo, &evaluation.rmse, &evaluation.accuracy, &evaluation.calibration_error})
    visit(*figure);
  evaluation.log_density = log_density.value_or(0);
  for (size_t i = 0; !is_head; ++i) {
    std::optional<double> has_head = i < evaluation.heads.size() ? std::optional(1.0) : std::nullopt;
    visit(has_head);
    if (!has_head) break;
    if (i == evaluation.heads.size()) evaluation.heads.emplace_back();
    visit_figures(evaluation.heads[i], visit, /*is_head=*/true);
  }
}

void keep_series(const FitArchive& archive, std::map<std::string, std::vector<double>>& all) {
  std::vector<std::string> names;
  std::ranges::copy(std::views::keys(all), std::back_inserter(names));
  archive.keep("names", names);
  for (size_t i = 0; i < names.size(); ++i) archive.keep(std::to_string(i), all[names[i]]);
}

}  // namespace

std::string model_layout(const torch::nn::Module& model) {
  std::string text;
  for (const NamedModule& named : distinct_modules(model)) text += label(named) + "\n";
  return text + layout_lines(tensors_to_keep(model), 0);
}

void keep_model(const FitArchive& archive, torch::nn::Module& model) {
  for (const auto& [name, tensor] : tensors_to_keep(model)) archive.section("model").keep_in_place(name, tensor);

  // A callback may have changed these on the way.
  const std::vector<Tensor> parameters = distinct_parameters(model).values();
  const std::vector<NamedModule> modules = distinct_modules(model);
  Tensor flags = at::empty({std::ssize(parameters) + std::ssize(modules)}, at::kByte);
  auto* flag = flags.data_ptr<uint8_t>();
  for (const Tensor& parameter : parameters) *flag++ = parameter.requires_grad() ? 1 : 0;
  for (const NamedModule& named : modules) *flag++ = named.module->is_training() ? 1 : 0;
  archive.keep_in_place("trainable_and_modes", flags);
  if (!archive.is_restoring()) return;
  flag = flags.data_ptr<uint8_t>();
  for (const Tensor& parameter : parameters) parameter.set_requires_grad(*flag++ != 0);
  for (const NamedModule& named : modules) {  // parents first, since train() reaches the children
    const bool is_training = *flag++ != 0;
    if (named.module->is_training() != is_training) const_cast<torch::nn::Module*>(named.module)->train(is_training);
  }
}

void keep_evaluations(const FitArchive& archive, const std::string& name, std::span<Evaluation> all) {
  // One tensor for all, since there may be a million. A figure is 0 if absent, or else 1 and its value.
  std::vector<double> numbers;
  if (archive.is_restoring()) archive.keep(name, numbers);
  size_t place = 0;
  const auto next = [&] {
    require(place < numbers.size(), "{} is cut short there", name);
    return numbers[place++];
  };
  const auto visit = [&](std::optional<double>& figure) {
    if (archive.is_restoring()) {
      figure = next() != 0 ? std::optional(next()) : std::nullopt;
      return;
    }
    numbers.push_back(figure ? 1 : 0);
    if (figure) numbers.push_back(*figure);
  };
  for (Evaluation& each : all) visit_figures(each, visit);
  if (!archive.is_restoring()) archive.keep(name, numbers);
}

void keep_history(const FitArchive& archive, History& history) {
  archive.keep("loss", history.loss);
  archive.keep("nll", history.nll);
  archive.keep("negative_elbo", history.negative_elbo);
  keep_series(archive.section("kl"), history.kl);
  keep_series(archive.section("priors"), history.priors);
  archive.keep("validation_loss", history.validation_loss);
  history.validation.resize(history.validation_loss.size());
  keep_evaluations(archive, "validation", history.validation);
  archive.keep("steps", history.steps);
  archive.keep("replayed_steps", history.replayed_steps);
  archive.keep("seconds", history.seconds);
}

std::vector<at::Generator> global_generators(at::Device device) {
  std::vector<at::Generator> all = {replay::resolve({})};
  if (!device.is_cpu()) all.push_back(at::globalContext().defaultGenerator(device));
  return all;
}

void keep_global_generators(const FitArchive& archive, at::Device device) {
  for (at::Generator& generator : global_generators(device))
    archive.keep("global_generator_" + c10::DeviceTypeName(generator.device().type(), /*lower_case=*/true), generator);
}

double data_digest(const Tensor& data) {
  // The logarithm of the length, and the cosine with a fixed random direction times the root of the count.
  constexpr int64_t kChunk = 1 << 16;
  math::ScalarRandom random(0);
  double projection = 0;
  double squares = 0;
  for (const Tensor& chunk : data.detach().reshape({-1}).split(kChunk)) {
    const Tensor values = chunk.to(at::kCPU, at::kDouble).contiguous();
    for (const double value : std::span(values.const_data_ptr<double>(), values.numel())) {
      const double direction = static_cast<double>(static_cast<int64_t>(random.bits())) * 0x1p-63;
      if (!std::isfinite(value)) continue;
      projection += value * direction;
      squares += value * value;
    }
  }
  return squares > 0 && std::isfinite(squares) ? (projection / std::sqrt(squares)) + (0.5 * std::log(squares)) : 0;
}

std::string data_layout(const Batch& data, int64_t from_dim) { return layout_lines(named_members(data), from_dim); }

void expect_values(const FitArchive& archive, const Batch& data) {
  for (const auto& [name, tensor] : named_members(data)) {
    const double digest = data_digest(tensor);
    double saved = digest;
    archive.keep("digest of " + name, saved);
    require(std::abs(saved - digest) <= kDigestTolerance, "{} holds other values than there, or in another order",
            name);
  }
}

}  // namespace credence
