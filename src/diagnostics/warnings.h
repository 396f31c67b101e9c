#pragma once

#include <credence/diagnostics/draws.h>

namespace credence::diagnostics {

/// What the draws and the sampler's statistics hold against trusting them.
std::vector<std::string> find_warnings(const Draws& draws);

/// In how many draws a statistic is set; 0 if the sampler does not give it.
int64_t count_flagged(const Draws& draws, std::string_view statistic);

/// "These `things` should not be trusted" and a line for each warning, or else a line that says there are none.
void print_verdict(std::ostream& stream, std::string_view things, const std::vector<std::string>& warnings);

}  // namespace credence::diagnostics
