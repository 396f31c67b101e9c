#pragma once

#include <c10/util/SmallVector.h>
#include <credence/core/scalar_random.h>
#include <credence/joint/evaluator.h>

#include <functional>
#include <memory>
#include <string_view>

namespace credence::mcmc {

/// Where a chain is, in unconstrained space. A kernel that moves it keeps all three members in step.
struct State {
  std::vector<double> position;
  std::vector<double> gradient;  ///< empty unless the evaluator gives one
  double log_density = 0;

  /// Brings the other members up to date with `position`.
  void evaluate(Evaluator& evaluator) { log_density = evaluator.evaluate(position, gradient); }
};

/// A number that a step reports, which ends up in Draws::statistics().
struct Statistic {
  /// How it is stored. The last three also say what becomes of a name that comes several times in a step; a second
  /// real or whole "name" becomes "name_1".
  enum class Kind : uint8_t {
    kReal,
    kWhole,
    kCount,    ///< summed, also over the steps that thinning drops
    kFlag,     ///< true if any is, also in those steps
    kElement,  ///< gathered along a last dimension
  };

  std::string_view name;  ///< must live as long as the kernel
  double value = 0;
  Kind kind = Kind::kReal;
};

/// Every step of a kernel gives the same names in the same order.
using Info = c10::SmallVector<Statistic, 8>;

/// A Markov transition that leaves the posterior invariant. Each chain has its own.
class Kernel {
 public:
  Kernel() = default;
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual Info step(State& state, ScalarRandom& random) = 0;
  /// A step before the kept ones, in which the kernel may tune itself.
  virtual void warm_up(State& state, ScalarRandom& random) { step(state, random); }
  /// If the warm-up has no given length, it goes on for as long as this is true.
  [[nodiscard]] virtual bool is_tuning() const { return false; }
};

/// What a chain's kernel is made from. Both references outlive the kernel.
struct Context {
  const Posterior& posterior;
  Evaluator& evaluator;
  std::optional<int64_t> warmup;  ///< the number of warm-up steps, if that is given
};

/// The recipe for a kernel.
struct Sampler {
  /// Called once for each chain, from several threads at once.
  std::function<std::unique_ptr<Kernel>(const Context&)> make;
  Evaluator::Wanted wanted{};
};

/// Takes a step of each in turn.
Sampler cycle(std::vector<Sampler> samplers);

}  // namespace credence::mcmc
