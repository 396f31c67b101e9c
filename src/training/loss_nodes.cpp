#include "training/loss_nodes.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>
#include <torch/csrc/autograd/functions/utils.h>
#include <torch/csrc/autograd/graph_task.h>

#include <unordered_set>

namespace credence {
namespace {

namespace autograd = torch::autograd;

using NodePointer = decltype(autograd::Edge::function);

/// LibTorch has changed the kind of pointer that holds a node.
template <class Node, class... Arguments>
NodePointer make_node(Arguments&&... arguments) {
  using Pointer = std::conditional_t<std::is_base_of_v<c10::intrusive_ptr_target, Node>, c10::intrusive_ptr<Node>,
                                     std::shared_ptr<Node>>;
  return Pointer(std::make_unique<Node>(std::forward<Arguments>(arguments)...));
}

/// A node that tells a loop's credit how it was used.
class CreditedNode : public autograd::Node {
 public:
  CreditedNode(const std::vector<Tensor>& sources, std::shared_ptr<Credit> credit, bool holds_total)
      : Node(autograd::collect_next_edges(sources)), credit_(std::move(credit)), awaits_use_(holds_total) {}
  ~CreditedNode() override {
    if (awaits_use_) credit_->add(Credit::kGradientUnused);
  }

 protected:
  /// True if the total's first derivative is all that is asked for.
  bool note_use(bool is_of_total) {
    const bool is_plain = is_of_total && !at::GradMode::is_enabled();
    awaits_use_ = false;
    credit_->add(is_plain ? Credit::kGradientUsed : Credit::kComputedTwice);
    return is_plain;
  }

 private:
  std::shared_ptr<Credit> credit_;
  std::atomic<bool> awaits_use_;
};

/// Passes on the gradient of one term. A node for all would lead a backward pass into the others' graphs, and free
/// them.
class EagerTermBackward final : public CreditedNode {
 public:
  EagerTermBackward(const Tensor& term, std::shared_ptr<Credit> credit, bool is_total)
      : CreditedNode({term}, std::move(credit), is_total), is_total_(is_total) {}
  [[nodiscard]] std::string name() const override { return "EagerTermBackward"; }

 protected:
  std::vector<Tensor> apply(std::vector<Tensor>&& upstream) override {
    note_use(is_total_);
    return std::move(upstream);
  }

 private:
  bool is_total_;
};

/// From the gradients of a loss's terms, the total's first, it gives those of the parameters.
class ReplayedLossBackward final : public CreditedNode {
 public:
  ReplayedLossBackward(const std::vector<Tensor>& parameters, StoredGradients stored, std::shared_ptr<Credit> credit)
      : CreditedNode(parameters, std::move(credit), /*holds_total=*/true), stored_(std::move(stored)) {}
  [[nodiscard]] std::string name() const override { return "ReplayedLossBackward"; }

 protected:
  std::vector<Tensor> apply(std::vector<Tensor>&& upstream) override {
    if (std::ranges::none_of(upstream, &Tensor::defined)) return std::vector<Tensor>(num_outputs());
    const std::scoped_lock lock(mutex_);
    TORCH_CHECK(stored_.recompute != nullptr, autograd::ERR_BACKWARD_TWICE);
    // Only the total uses up the graph: eagerly, two other terms may share none of it.
    const Tensor& factor = upstream.front();
    const bool is_last = factor.defined() && !autograd::get_current_graph_task_keep_graph();
    StoredGradients stored = is_last ? std::exchange(stored_, {}) : stored_;
    if (!note_use(factor.defined() && std::ranges::count_if(upstream, &Tensor::defined) == 1))
      return stored.recompute(upstream, at::GradMode::is_enabled());
    if (!is_last || !factor.is_cpu() || factor.item<double>() != 1) {
      for (Tensor& gradient : stored.of_total) {
        if (gradient.defined()) gradient = gradient * factor;
      }
    }
    return std::move(stored.of_total);
  }

 private:
  StoredGradients stored_;
};

/// `value` as the node's next input, which keeps its place even if `like` has no history.
Tensor attached_to(const NodePointer& node, const Tensor& value, const Tensor& like) {
  autograd::set_history(like.requires_grad() ? value : Tensor(), node);
  return value;
}

}  // namespace

Loss map_terms(Loss terms, const std::function<Tensor(const Tensor&)>& function) {
  const bool is_all_nll = terms.total.is_same(terms.nll);
  terms.total = function(terms.total);
  terms.nll = is_all_nll ? terms.total : function(terms.nll);
  for (std::vector<LossTerm>* named : {&terms.kl, &terms.priors}) {
    for (LossTerm& term : *named) term.value = function(term.value);
  }
  return terms;
}

std::vector<Tensor> tensors_of(const Loss& terms) {
  std::vector<Tensor> all;
  map_terms(terms, [&](const Tensor& term) { return all.emplace_back(term); });
  return all;
}

Loss with_credit(const Loss& eager, const std::shared_ptr<Credit>& credit) {
  return map_terms(eager, [&](const Tensor& term) {
    return attached_to(make_node<EagerTermBackward>(term, credit, term.is_same(eager.total)), term.detach(), term);
  });
}

Loss with_gradients(const Loss& pattern, std::span<const Tensor> values, const std::vector<Tensor>& parameters,
                    StoredGradients gradients, std::shared_ptr<Credit> credit) {
  const NodePointer node = make_node<ReplayedLossBackward>(parameters, std::move(gradients), std::move(credit));
  auto next = values.begin();
  return map_terms(pattern, [&](const Tensor& term) { return attached_to(node, *next++, term); });
}

bool stems_only_from(const std::vector<Tensor>& terms, const std::vector<Tensor>& parameters, uint64_t first_node) {
  std::unordered_set<const autograd::Node*> seen = {nullptr};
  const autograd::edge_list ends = autograd::collect_next_edges(parameters);
  for (const autograd::Edge& end : ends) {
    if (dynamic_cast<const autograd::AccumulateGrad*>(end.function.get()) == nullptr) return false;
    seen.insert(end.function.get());
  }
  for (autograd::edge_list open = autograd::collect_next_edges(terms); !open.empty();) {
    const auto node = std::move(open.back().function);
    open.pop_back();
    if (!seen.insert(node.get()).second) continue;
    if (node->next_edges().empty() || node->sequence_nr() < first_node ||
        node->thread_id() != at::RecordFunction::currentThreadId()) {
      return false;
    }
    std::ranges::copy(node->next_edges(), std::back_inserter(open));
  }
  return true;
}

}  // namespace credence
