#pragma once

#include <credence/joint/posterior.h>
#include <credence/replay/step.h>

#include <span>

namespace credence {

/// Whether a log density may be recorded and replayed.
enum class Replay : bool { kNo, kYes };

/// A posterior's log density and gradient on plain numbers, for the inner loop of a sampler or an optimizer. Each
/// thread needs its own. It replays only after that has matched the model's own code at several distant points.
class Evaluator {
 public:
  /// What evaluate() gives beside the log density.
  struct Wanted {
    bool gradient = true;
    bool tempering = false;  ///< set_inverse_temperature(), log_prior() and log_likelihood()
    /// The indices of a minibatch, which the caller may change in place between calls. Undefined for all rows.
    Tensor rows{};
    /// For evaluate_many(), which may then call the model from so many threads at once. With 0 only the caller's thread
    /// calls it, and replays use LibTorch's.
    int64_t threads = 0;
  };
  /// Where evaluate_many() writes, for one point after another. What is left empty is skipped.
  struct Many {
    std::span<double> log_density{};
    std::span<double> gradient{};  ///< zero where the log density is -inf
    std::span<double> log_prior{};
    std::span<double> log_likelihood{};
  };

  Evaluator(const Posterior& posterior, Wanted wanted, Replay replay = Replay::kYes);
  explicit Evaluator(const Posterior& posterior) : Evaluator(posterior, Wanted()) {}
  Evaluator(Evaluator&&) noexcept;
  Evaluator& operator=(Evaluator&&) noexcept;
  ~Evaluator();

  /// One for another thread, which need not record again. Several threads may call this at once.
  [[nodiscard]] Evaluator twin() const;

  [[nodiscard]] int64_t dimension() const;

  /// log prior + beta log likelihood at z, with its gradient if that was wanted. Where the model refuses the point, or
  /// the value or gradient is not finite, it gives -inf and an unspecified gradient.
  double evaluate(std::span<const double> z, std::span<double> gradient = {});
  /// The same for points that lie one after another. It is quicker, since blocks of them are replayed in lockstep.
  void evaluate_many(std::span<const double> points, const Many& out);
  /// Sets beta, which is 1 at first.
  void set_inverse_temperature(double beta);
  /// At the point last given to evaluate().
  [[nodiscard]] double log_prior() const;
  [[nodiscard]] double log_likelihood() const;

  /// Compares the replay with the model's own code at z, such as a kept draw. False if they differ here or ever did:
  /// the results so far must then be thrown away, and the work done again with Replay::kNo.
  [[nodiscard]] bool verify(std::span<const double> z);

  [[nodiscard]] const replay::Report& report() const;
  [[nodiscard]] const std::string& listing() const;
  /// How often the model threw at a point, and what it last said.
  [[nodiscard]] int64_t refusals() const;
  [[nodiscard]] const std::string& last_refusal() const;

 private:
  class State;
  explicit Evaluator(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace credence
