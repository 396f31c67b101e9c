#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <credence/diagnostics/convergence.h>

#include <bit>

#include "diagnostics/elements.h"

namespace credence {
namespace diagnostics {

std::vector<double> normal_scores(int64_t chains, int64_t draws) {
  const int64_t size = 2 * chains * (draws / 2);
  std::vector<double> scores(2 * size);
  // Blom's offset: (rank - 3/8) / (size + 1/4).
  for (int64_t i = 0; i < 2 * size; ++i)
    scores[i] = (static_cast<double>(i) / 2 + 0.625) / (static_cast<double>(size) + 0.25);
  Tensor all = at::from_blob(scores.data(), {2 * size}, at::kDouble);
  at::special_ndtri_out(all, all);
  return scores;
}

std::vector<double> all_lagged_products(const double* x, int64_t rows, int64_t length) {
  const auto padded = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length)));
  const Tensor spectrum = at::fft_rfft(at::from_blob(const_cast<double*>(x), {rows, length}, at::kDouble), padded);
  const Tensor power = (at::real(spectrum).square() + at::imag(spectrum).square()).sum(0);
  const Tensor products = at::fft_irfft(power, padded).contiguous();
  return {products.const_data_ptr<double>(), products.const_data_ptr<double>() + length};
}

void for_each_element(const Tensor& draws, std::span<const double> scores,
                      const std::function<void(ChainStatistics&, int64_t)>& visit) {
  const int64_t count = draws.size(0) * draws.size(1);
  const int64_t elements = draws.numel() / count;
  const double rounding = 8 * (draws.scalar_type() == at::kFloat ? 0x1p-23 : 0x1p-52);
  const Tensor values = plain_doubles(draws);
  at::parallel_for(0, elements, 1 + 8192 / count, [&](int64_t begin, int64_t end) {
    ChainStatistics statistics(draws.size(0), draws.size(1), scores, rounding);
    for (int64_t element = begin; element < end; ++element) {
      statistics.load(values.const_data_ptr<double>() + element, elements);
      visit(statistics, element);
    }
  });
}

}  // namespace diagnostics

namespace {

using diagnostics::ChainStatistics;

void require_chains(std::string_view owner, const Tensor& draws) {
  require(draws.defined(), "{}: draws is an undefined tensor", owner);
  require(draws.dim() >= 2 && draws.size(0) > 0 && draws.size(1) > 0 && !draws.is_complex(),
          "{}: draws has shape {}; it must be real, and [chain, draw, ...] with at least one draw", owner,
          draws.sizes());
}

/// Only a statistic that `uses_ranks` gets their normal scores, which cost more than the others do.
Tensor of_each_element(std::string_view owner, const Tensor& draws,
                       const std::function<double(ChainStatistics&)>& statistic, bool uses_ranks = false) {
  require_chains(owner, draws);
  const auto scores = uses_ranks ? diagnostics::normal_scores(draws.size(0), draws.size(1)) : std::vector<double>();
  Tensor result = at::empty(draws.sizes().slice(2), at::kDouble);
  diagnostics::for_each_element(draws, scores,
                                [&, out = result.data_ptr<double>()](ChainStatistics& statistics, int64_t element) {
                                  out[element] = statistic(statistics);
                                });
  return result;
}

}  // namespace

Tensor rhat(const Tensor& draws) { return of_each_element("rhat", draws, &ChainStatistics::rhat, /*uses_ranks=*/true); }
Tensor ess_bulk(const Tensor& draws) {
  return of_each_element("ess_bulk", draws, &ChainStatistics::ess_bulk, /*uses_ranks=*/true);
}
Tensor ess_mean(const Tensor& draws) { return of_each_element("ess_mean", draws, &ChainStatistics::ess_mean); }
Tensor mcse_mean(const Tensor& draws) { return of_each_element("mcse_mean", draws, &ChainStatistics::mcse_mean); }
Tensor mcse_sd(const Tensor& draws) { return of_each_element("mcse_sd", draws, &ChainStatistics::mcse_sd); }

Tensor ess_tail(const Tensor& draws, double probability) {
  require(probability > 0 && probability < 1, "ess_tail: probability is {}; it must be in (0, 1)", probability);
  return of_each_element("ess_tail", draws, [=](ChainStatistics& each) { return each.ess_tail(probability); });
}

Tensor ebfmi(const Tensor& energy) {
  require_chains("ebfmi", energy);
  require(energy.dim() == 2 && energy.size(1) >= 2, "ebfmi: energy has shape {}; it must be [chain, 2 or more draws]",
          energy.sizes());
  const Tensor values = diagnostics::plain_doubles(energy);
  return values.diff().square().mean(1) / values.var(1);
}

}  // namespace credence
