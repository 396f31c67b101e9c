#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/parameters/modules.h>
#include <credence/parameters/part.h>
#include <credence/training/summary.h>

#include <array>
#include <map>

namespace credence {
namespace {

std::string first_values(const Tensor& value) {
  constexpr int64_t kShown = 4;
  const Tensor head = value.flatten().slice(0, 0, kShown).to(at::kCPU, at::kDouble).contiguous();
  const std::string numbers =
      fmt::format("{:.4g}", fmt::join(std::span(head.const_data_ptr<double>(), head.numel()), ", "));
  return value.dim() == 0 ? numbers : fmt::format("[{}{}]", numbers, value.numel() > kShown ? ", ..." : "");
}

}  // namespace

Summary SummaryFunction::operator()(const torch::nn::Module& module) const {
  const at::NoGradGuard no_grad;
  std::map<const void*, Parameter> constrained;
  for (const NamedModule& named : distinct_modules(module)) {
    const auto* part = named.module->as<Part>();
    if (part == nullptr) continue;
    for (const Parameter& parameter : part->constrained_parameters())
      constrained[parameter.raw().unsafeGetTensorImpl()] = parameter;
  }
  Summary table;
  for (const auto& entry : distinct_parameters(module)) {
    const Tensor& raw = entry.value();
    ParameterSummary row{entry.key(), "Identity", "", raw.requires_grad(), raw.clone()};
    if (const auto found = constrained.find(raw.unsafeGetTensorImpl()); found != constrained.end()) {
      const Parameter& parameter = found->second;
      row.transform = parameter.transform().name();
      if (const auto& prior = parameter.prior()) row.prior = prior->name();
      row.value = parameter.is_initialized() ? parameter.value().clone() : Tensor();
    }
    table.parameters.push_back(std::move(row));
  }
  return table;
}

std::string format_as(const Summary& table) {
  using Line = std::array<std::string, 6>;
  std::vector<Line> lines = {{"name", "transform", "prior", "trainable", "shape", "value"}};
  for (const auto& [name, transform, prior, trainable, value] : table.parameters) {
    lines.push_back({name, transform, prior.empty() ? "-" : prior, trainable ? "yes" : "no",
                     value.defined() ? fmt::format("{}", value.sizes()) : "?",
                     value.defined() ? first_values(value) : "not built"});
  }
  std::array<size_t, 5> widths{};
  for (const Line& line : lines) {
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text;
  for (const Line& line : lines) {
    for (size_t i = 0; i < widths.size(); ++i) text += fmt::format("{:{}}  ", line[i], widths[i]);
    text += line.back() + '\n';
  }
  return text;
}

std::ostream& operator<<(std::ostream& stream, const Summary& table) { return stream << format_as(table); }

}  // namespace credence
