#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <credence/core/tasks.h>

#include <atomic>
#include <ostream>
#include <ranges>

#include "sts/likelihood_search.h"

namespace credence::sts {
namespace {

using SearchResults = std::vector<LikelihoodSearch::Result>;

SearchResults search_all(const LikelihoodProblem& problem, const MaximumOptions& options) {
  const int64_t count = problem.y.size(0);
  SearchResults results(count);
  std::atomic<int64_t> next = 0;
  const int64_t workers = std::min<int64_t>(count, options.threads() > 0 ? options.threads() : at::get_num_threads());
  run_tasks(workers, workers, [&](int64_t /*worker*/, const std::stop_token& stop) {
    LikelihoodSearch search(problem);
    for (int64_t series = next++; series < count && !stop.stop_requested(); series = next++)
      results[series] = search.run(series, options.max_iterations());
  });
  return results;
}

/// Adds `text` after the names of the series for which `applies`, if there are any.
void warn_of(Maximum& maximum, int64_t count, const std::function<bool(int64_t)>& applies, std::string_view text) {
  constexpr size_t kShown = 10;
  std::vector<int64_t> chosen;
  for (int64_t series = 0; series < count; ++series) {
    if (applies(series)) chosen.push_back(series);
  }
  if (chosen.empty()) return;
  const std::string more = chosen.size() > kShown ? fmt::format(" and {} more", chosen.size() - kShown) : "";
  const std::string which = fmt::format("Series {}{}: ", fmt::join(chosen | std::views::take(kShown), ", "), more);
  maximum.warnings.push_back(fmt::format("{}{}", count > 1 ? which : "", text));
}

}  // namespace

Maximum SumImpl::maximize_likelihood(const MaximumOptions& search) {
  require_series(*this, "maximize_likelihood");
  require(
      search.max_iterations() > 0 && search.threads() >= 0,
      "Sum.maximize_likelihood: max_iterations is {} and threads {}; the first must be positive, and the second not "
      "negative",
      search.max_iterations(), search.threads());
  const c10::InferenceMode with_gradients(false);
  const LikelihoodProblem problem(*this);
  require(!problem.roles.empty(), "Sum.maximize_likelihood: every parameter is frozen");
  const SearchResults results = search_all(problem, search);

  Maximum maximum;
  std::vector<double> found;
  std::vector<double> heights;
  std::vector<int64_t> converged;
  for (const LikelihoodSearch::Result& result : results) {
    found.insert(found.end(), result.values.begin(), result.values.end());
    heights.push_back(result.log_likelihood);
    converged.push_back(result.converged ? 1 : 0);
    maximum.evaluations += result.evaluations;
  }
  const Shape batch = batch_of(*this);
  const auto by_series = [&](const Tensor& rows, const Tensor& like) {
    return rows.reshape(concatenate(batch, {like.size(1)}));
  };
  Values best;
  problem.free.unpack(by_series(at::tensor(found), problem.free.starts), best);
  problem.held.unpack(by_series(problem.held.starts, problem.held.starts), best);
  assign(best);
  maximum.values = values();
  maximum.log_likelihood = at::tensor(heights).reshape(batch);
  maximum.converged = at::tensor(converged).reshape(batch) > 0;

  const int64_t count = std::ssize(results);
  const int64_t needed = Assembly(problem.structure, best, at::kDouble).diffuse_states() + std::ssize(problem.roles);
  const Tensor observed = problem.y.isnan().logical_not().sum({1, 2});
  warn_of(
      maximum, count, [&](int64_t i) { return results[i].is_exact; },
      "The model explains the series exactly, so every scale went to zero and forecasts have next to no spread.");
  warn_of(
      maximum, count, [&](int64_t i) { return !results[i].converged && !results[i].is_exact; },
      "The search did not converge. Raise max_iterations, simplify the model, or use its posterior.");
  warn_of(
      maximum, count, [&](int64_t i) { return observed.const_data_ptr<int64_t>()[i] < needed; },
      "There are fewer values than parameters and diffuse states, so other parameters fit as well. Use the posterior.");
  if (problem.has_shrinkage)
    maximum.warnings.emplace_back("Maximum likelihood leaves out a sparse prior, so nothing shrinks the weights.");
  return maximum;
}

std::ostream& operator<<(std::ostream& stream, const Maximum& maximum) {
  constexpr int64_t kShown = 8;
  const auto print = [&](std::string_view name, const Tensor& value) {
    const Tensor flat = value.flatten().slice(0, 0, kShown).to(at::kCPU, at::kDouble).contiguous();
    stream << fmt::format("{}: {:.6g}{}\n", name,
                          fmt::join(std::span(flat.const_data_ptr<double>(), flat.numel()), " "),
                          value.numel() > kShown ? " ..." : "");
  };
  print("log-likelihood", maximum.log_likelihood);
  for (const auto& [name, value] : maximum.values) print(name, value);
  for (const std::string& warning : maximum.warnings) stream << "Warning: " << warning << '\n';
  return stream;
}

}  // namespace credence::sts
