#pragma once

#include <credence/training/loss.h>

#include <algorithm>
#include <atomic>

// How a replayed loss joins autograd's graph.
namespace credence {

/// `terms`, with `function` of each distinct tensor: the total, the nll, the KL terms and the priors, in that order.
Loss map_terms(Loss terms, const std::function<Tensor(const Tensor&)>& function);
std::vector<Tensor> tensors_of(const Loss& terms);

/// Whether replaying pays in a loop, judged by what becomes of its losses. Any thread may add to it.
class Credit {
 public:
  static constexpr int kGradientUsed = 2;
  static constexpr int kGradientUnused = -1;
  static constexpr int kComputedTwice = -8;
  static constexpr int kRecordedAgain = -32;

  void add(int amount) { balance_ = std::min(balance_ + amount, kMost); }
  [[nodiscard]] bool is_positive() const { return balance_ > 0; }
  [[nodiscard]] bool is_spent() const { return balance_ <= -4; }

 private:
  static constexpr int kMost = 64;
  std::atomic<int> balance_ = 0;
};

/// An eager loss whose backward pass adds to `credit` what a replayed one's would.
Loss with_credit(const Loss& eager, const std::shared_ptr<Credit>& credit);

/// What a replayed loss keeps for its backward pass.
struct StoredGradients {
  std::vector<Tensor> of_total;  ///< for each parameter; undefined for one that is not used
  /// Gives the parameters' gradients from those of tensors_of(loss), where the total's first derivative will not do.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& upstream, bool create_graph)> recompute;
};

/// The terms of `pattern`, with these values. Those that require a gradient there lead back to the parameters.
Loss with_gradients(const Loss& pattern, std::span<const Tensor> values, const std::vector<Tensor>& parameters,
                    StoredGradients gradients, std::shared_ptr<Credit> credit);

/// Whether all of the history of `terms` is what this thread has added to `parameters` since that sequence number.
bool stems_only_from(const std::vector<Tensor>& terms, const std::vector<Tensor>& parameters, uint64_t first_node);

}  // namespace credence
