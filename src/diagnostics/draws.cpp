#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/diagnostics/draws.h>

#include <algorithm>
#include <cmath>
#include <mutex>

#include "core/element_names.h"
#include "diagnostics/elements.h"
#include "diagnostics/warnings.h"

namespace credence {
namespace {

void summarise_variable(const std::string& name, const Tensor& draws, std::span<const double> scores,
                        std::vector<ElementSummary>& rows) {
  const size_t first = rows.size();
  const at::IntArrayRef shape = draws.sizes().slice(2);
  rows.resize(first + c10::multiply_integers(shape));
  diagnostics::for_each_element(draws, scores, [&](diagnostics::ChainStatistics& each, int64_t element) {
    rows[first + element] = {.name = element_name(name, element, shape),
                             .mean = each.mean(),
                             .sd = each.sd(),
                             .q5 = each.quantile(0.05),
                             .median = each.quantile(0.5),
                             .q95 = each.quantile(0.95),
                             .mcse_mean = each.mcse_mean(),
                             .mcse_sd = each.mcse_sd(),
                             .ess_bulk = each.ess_bulk(),
                             .ess_tail = each.ess_tail(0.05),
                             .rhat = each.rhat(),
                             .is_constant = each.is_constant()};
  });
}

/// The largest of a column if `sign` is 1, and the least if it is -1.
double extreme_of(const DrawsSummary& summary, double ElementSummary::* column, double sign) {
  double most = NAN;
  for (const ElementSummary& row : summary) {
    if (row.is_constant) continue;
    if (std::isnan(row.*column)) return NAN;
    most = std::fmax(most, sign * row.*column);
  }
  return sign * most;
}

}  // namespace

const ElementSummary& DrawsSummary::operator[](std::string_view name) const {
  const auto found = std::ranges::find(rows, name, &ElementSummary::name);
  if (found == rows.end()) refuse(R"(summary: there is no element "{}"; names are like "a" or "b[1, 0]")", name);
  return *found;
}

struct Draws::State {
  Values values, statistics;
  Tensor unconstrained;
  int64_t chains = 0, size = 0;
  bool is_independent = false;
  std::vector<std::string> notes;

  std::once_flag summarised, checked;
  DrawsSummary summary;
  std::vector<std::string> warnings;
};

Draws::Draws() : state_(std::make_shared<State>()) {}

Draws::Draws(Values values, Values statistics, Tensor unconstrained) : Draws() {
  require(!values.empty(), "Draws: values is empty; there must be a variable");
  const Shape leading = values.begin()->second.sizes().vec();
  const auto check = [&](std::string_view name, const Tensor& tensor) {
    require(tensor.dim() >= 2 && tensor.size(0) > 0 && tensor.size(1) > 0 && !tensor.is_complex(),
            "Draws: {} has shape {}; it must be real, and [chain, draw, ...] with at least one draw", name,
            tensor.sizes());
    require(tensor.size(0) == leading[0] && tensor.size(1) == leading[1],
            "Draws: {} has shape {}; like the first variable, it must start with [{}, {}]", name, tensor.sizes(),
            leading[0], leading[1]);
  };
  for (const auto& [name, tensor] : values) check(name, tensor);
  for (const auto& [name, tensor] : statistics) check(name, tensor);
  if (unconstrained.defined()) {
    check("unconstrained", unconstrained);
    require(unconstrained.dim() == 3, "Draws: unconstrained has shape {}; it must be [chain, draw, D]",
            unconstrained.sizes());
  }
  state_->values = std::move(values);
  state_->statistics = std::move(statistics);
  state_->unconstrained = std::move(unconstrained);
  state_->chains = leading[0];
  state_->size = leading[1];
}

Draws Draws::independent(Values values, Values statistics, Tensor unconstrained) {
  Draws draws(std::move(values), std::move(statistics), std::move(unconstrained));
  draws.state_->is_independent = true;
  return draws;
}

const Values& Draws::values() const { return state_->values; }
const Values& Draws::statistics() const { return state_->statistics; }
const Tensor& Draws::unconstrained() const { return state_->unconstrained; }
int64_t Draws::chains() const { return state_->chains; }
int64_t Draws::size() const { return state_->size; }
bool Draws::is_independent() const { return state_->is_independent; }
const std::vector<std::string>& Draws::notes() const { return state_->notes; }
void Draws::add_note(std::string text) { state_->notes.push_back(std::move(text)); }

Values Draws::flat() const {
  return values().map([](const Tensor& tensor) { return tensor.flatten(0, 1); });
}

const DrawsSummary& Draws::summary() const {
  std::call_once(state_->summarised, [&] {
    const std::vector<double> scores = diagnostics::normal_scores(chains(), size());
    DrawsSummary summary;
    for (const auto& [name, tensor] : values()) summarise_variable(name, tensor, scores, summary.rows);
    state_->summary = std::move(summary);
  });
  return state_->summary;
}

double Draws::max_rhat() const { return extreme_of(summary(), &ElementSummary::rhat, 1); }
double Draws::min_ess_bulk() const { return extreme_of(summary(), &ElementSummary::ess_bulk, -1); }
double Draws::min_ess_tail() const { return extreme_of(summary(), &ElementSummary::ess_tail, -1); }
int64_t Draws::divergences() const { return diagnostics::count_flagged(*this, "diverging"); }

std::vector<std::string> Draws::warnings() const {
  std::call_once(state_->checked, [&] { state_->warnings = diagnostics::find_warnings(*this); });
  std::vector<std::string> all = added_warnings_;
  all.insert(all.end(), state_->warnings.begin(), state_->warnings.end());
  return all;
}

}  // namespace credence
