#pragma once

#include <credence/joint/values.h>

#include <filesystem>
#include <iosfwd>
#include <memory>

namespace credence {

/// What the draws say of one element of a variable.
struct ElementSummary {
  std::string name;  ///< such as "scale" or "factor[1, 0]"
  double mean = 0;
  double sd = 0;
  double q5 = 0;
  double median = 0;
  double q95 = 0;
  double mcse_mean = 0;
  double mcse_sd = 0;
  double ess_bulk = 0;
  double ess_tail = 0;
  double rhat = 0;
  bool is_constant = false;  ///< the same in every draw up to rounding, as are the zeros of a Cholesky factor
};

/// One row for each element of each variable, in order.
struct DrawsSummary {
  std::vector<ElementSummary> rows;

  const ElementSummary& operator[](std::string_view name) const;
  [[nodiscard]] auto begin() const { return rows.begin(); }
  [[nodiscard]] auto end() const { return rows.end(); }
  [[nodiscard]] size_t size() const { return rows.size(); }
};

/// Draws from a posterior, with their diagnostics. Those are computed on first use, from any thread, and copies share
/// them, so do not change the tensors in place.
class Draws {
 public:
  /// No draws.
  Draws();
  /// Every tensor is [chain, draw, ...]. `statistics` are the sampler's, under ArviZ's names: lp, diverging, energy,
  /// tree_depth, n_steps, step_size, acceptance_rate, reached_max_treedepth, and any others.
  explicit Draws(Values values, Values statistics = {}, Tensor unconstrained = {});
  /// The same for draws that are no Markov chain, so that slow mixing is not looked for.
  static Draws independent(Values values, Values statistics = {}, Tensor unconstrained = {});

  const Tensor& operator[](std::string_view name) const { return values()[name]; }
  [[nodiscard]] const Values& values() const;
  [[nodiscard]] const Values& statistics() const;
  /// [chain, draw, D], or undefined.
  [[nodiscard]] const Tensor& unconstrained() const;
  [[nodiscard]] int64_t chains() const;
  /// Draws in each chain.
  [[nodiscard]] int64_t size() const;
  /// The values as [chain * draw, ...].
  [[nodiscard]] Values flat() const;
  [[nodiscard]] bool is_independent() const;

  [[nodiscard]] const DrawsSummary& summary() const;
  // Over the elements that are not constant. NaN if there are none, or if one of them has no value.
  [[nodiscard]] double max_rhat() const;
  [[nodiscard]] double min_ess_bulk() const;
  [[nodiscard]] double min_ess_tail() const;
  [[nodiscard]] int64_t divergences() const;

  /// Each reason not to trust the draws, as a sentence or two.
  [[nodiscard]] std::vector<std::string> warnings() const;
  [[nodiscard]] bool is_reliable() const { return warnings().empty(); }
  void add_warning(std::string text) { added_warnings_.push_back(std::move(text)); }
  /// Remarks on the run that cast no doubt on the draws, such as why it was slow. Copies share them.
  [[nodiscard]] const std::vector<std::string>& notes() const;
  void add_note(std::string text);

  /// Writes chain_1.csv and so on, and chain_1_config.json, in CmdStan's format. The folder is made if need be.
  void write_csv(const std::filesystem::path& folder) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
  std::vector<std::string> added_warnings_;
};

/// Every row.
std::ostream& operator<<(std::ostream& stream, const DrawsSummary& summary);
/// The first rows of each variable, and then the verdict on all.
std::ostream& operator<<(std::ostream& stream, const Draws& draws);

}  // namespace credence
