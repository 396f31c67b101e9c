#pragma once

#include <credence/core/tensor.h>

#include <functional>
#include <memory>
#include <span>
#include <string>

namespace credence::replay {

/// How the runs of a Step went.
struct Report {
  int64_t replayed = 0;
  int64_t eager = 0;
  int64_t recordings = 0;
  int64_t disagreements = 0;  ///< checks in which a replay differed from the eager step, whose results were then used
  int64_t bytes = 0;          ///< of working memory that a replay holds
  std::vector<std::string> library_calls;  ///< the operations that ATen still runs inside a replay
  std::string eager_reason;                ///< why the step is not replayed; empty if it is
};

/// What one read of a device tells of a run's results.
struct Digest {
  bool is_finite = true;
  std::vector<double> numbers;  ///< for each result, its value if it is one real number, or else NaN
};

/// A function of tensors that is recorded once, compiled, and then replayed on fixed buffers. On a GPU the replay is a
/// CUDA graph.
///
/// The body takes no arguments. It reads tensors made outside it, and the caller changes those in place between runs.
/// It must be pure: given the contents of those tensors and of its generators, it runs the same operations. A replay
/// cannot see C++ state, so call forget() after changing any that the body reads.
class Step {
 public:
  using Body = std::function<std::vector<Tensor>()>;

  explicit Step(Body body);
  /// The caller promises that only these tensors, and those that the body writes, change between runs. Work on the
  /// others, such as a model's data, is then done once.
  Step(Body body, std::vector<Tensor> varying);
  Step(Step&&) noexcept;
  Step& operator=(Step&&) noexcept;
  ~Step();

  /// The body's results, contiguous and without autograd history. The next run overwrites them.
  const std::vector<Tensor>& run();

  /// Like run(), as if each of `values` had first been copied into the contiguous tensor of `inputs` that the body
  /// reads, and with results that are the caller's to keep. Large tensors are used where they lie, if they can be,
  /// unless the body `writes_inputs`.
  std::vector<Tensor> call(std::span<const Tensor> inputs, std::span<const Tensor> values, bool writes_inputs = false);

  /// For a body that neither draws nor writes, after a run() that was a replay: replays again into the same results,
  /// with none of run()'s checks. False if a guard tripped.
  [[nodiscard]] bool replay_unchecked();
  /// For such a body: false if a replay, run now, differs from the eager step. It overwrites the results.
  [[nodiscard]] bool matches_eager();
  /// For such a body: takes a copy of the recording of `twin`, whose body is the same but for its varying tensors.
  /// Their constants are shared. Gives where a replay puts its results, or null if there is nothing to copy.
  const std::vector<Tensor>* copy_recording(const Step& twin);
  /// Whether the recording uses a generator.
  [[nodiscard]] bool draws() const;

  /// Takes back the last run's draws and writes, if it was a replay, and runs it again eagerly.
  const std::vector<Tensor>& redo_eagerly();

  /// Of the last run, or null unless its results lie on one device other than the CPU. A replay has read it already.
  [[nodiscard]] const Digest* digest();

  /// Drops the recording and any reason not to make one; the next run records again.
  void forget();
  /// Runs eagerly until forget().
  void disable(std::string reason);

  [[nodiscard]] const Report& report() const;
  /// The program last compiled, as text, for reading when a step is slower than it should be.
  [[nodiscard]] const std::string& listing() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace credence::replay
