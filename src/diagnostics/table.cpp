#include <credence/core/error.h>
#include <credence/diagnostics/draws.h>

#include <algorithm>
#include <ostream>

#include "diagnostics/warnings.h"

namespace credence {
namespace {

constexpr size_t kRowsPerVariable = 12;

size_t name_width(const DrawsSummary& summary) {
  size_t width = 0;
  for (const ElementSummary& row : summary) width = std::max(width, row.name.size());
  return width;
}

void print_heading(std::ostream& stream, size_t width) {
  stream << fmt::format("{:{}} {:>10} {:>10} {:>10} {:>10} {:>10} {:>9} {:>8} {:>8} {:>6}\n", "", width, "mean", "sd",
                        "5%", "50%", "95%", "mcse", "ess_bulk", "ess_tail", "rhat");
}

void print_rows(std::ostream& stream, std::span<const ElementSummary> rows, size_t width) {
  for (const ElementSummary& row : rows) {
    stream << fmt::format("{:{}} {:10.4g} ", row.name, width, row.mean);
    if (row.is_constant) {
      stream << "  constant\n";
      continue;
    }
    stream << fmt::format("{:10.4g} {:10.4g} {:10.4g} {:10.4g} {:9.2g} {:8.0f} {:8.0f} {:6.3f}\n", row.sd, row.q5,
                          row.median, row.q95, row.mcse_mean, row.ess_bulk, row.ess_tail, row.rhat);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const DrawsSummary& summary) {
  const size_t width = name_width(summary);
  print_heading(stream, width);
  print_rows(stream, summary.rows, width);
  return stream;
}

std::ostream& operator<<(std::ostream& stream, const Draws& draws) {
  const size_t width = name_width(draws.summary());
  print_heading(stream, width);
  std::span<const ElementSummary> rest = draws.summary().rows;
  for (const auto& [name, tensor] : draws.values()) {
    const size_t count = tensor.numel() / (draws.chains() * draws.size());
    print_rows(stream, rest.first(std::min(count, kRowsPerVariable)), width);
    if (count > kRowsPerVariable)
      stream << fmt::format("... and {} more of {} in summary()\n", count - kRowsPerVariable, name);
    rest = rest.subspan(count);
  }
  if (draws.is_independent()) {
    stream << fmt::format("{} draws. ", draws.chains() * draws.size());
  } else {
    stream << fmt::format("{} chain{} of {} draws", draws.chains(), draws.chains() == 1 ? "" : "s", draws.size());
    if (draws.statistics().contains("diverging")) stream << fmt::format(", {} divergent", draws.divergences());
    stream << ". ";
  }
  diagnostics::print_verdict(stream, "draws", draws.warnings());
  for (const std::string& note : draws.notes()) stream << "Note: " << note << '\n';
  return stream;
}

}  // namespace credence
