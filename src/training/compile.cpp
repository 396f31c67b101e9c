#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/training/compile.h>

#include <algorithm>
#include <list>

#include "model/purity.h"
#include "replay/copies.h"
#include "replay/record/interception.h"
#include "replay/record/recorder.h"
#include "training/loss_shelf.h"
#include "training/updater.h"

namespace credence {
namespace {

/// Whether autograd may lead from one argument to another, as it would not between their copies.
bool may_share_history(std::span<const Tensor> arguments) {
  if (!at::GradMode::is_enabled()) return false;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Tensor& a = arguments[i];
    for (const Tensor& b : arguments.first(i)) {
      if (a.requires_grad() && b.requires_grad() && (a.is_same(b) || !a.is_leaf() || !b.is_leaf())) return true;
    }
  }
  return false;
}

}  // namespace

class CompiledBase::State {
 public:
  explicit State(torch::optim::Optimizer* optimizer) {
    if (optimizer != nullptr) updater_.emplace(*optimizer, /*may_fuse=*/true);
  }

  std::vector<Tensor> call(const Function& function, std::span<const Tensor> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i)
      require(arguments[i].defined(), "compile: argument {} is an undefined tensor", i);
    function_ = &function;
    if (updater_) return train(arguments);
    if (replay::is_observed() || may_share_history(arguments)) return function(arguments);

    Variant& variant = variant_for(arguments);
    if (variant.runs_directly) return function(arguments);
    std::vector<Tensor> results;
    try {
      results = variant.step.call(variant.held, arguments, std::ranges::any_of(variant.is_written, std::identity()));
    } catch (NeedsHistory& first_run) {
      variant.step.disable(
          "its results need autograd's history. Take gradients inside it, with torch::autograd::grad, or call it under "
          "NoGradGuard");
      variant.runs_directly = true;
      variant.write_back(arguments);
      return std::move(first_run.results);
    }
    // What cannot be replayed needs no copies, and may want the caller's own tensors, to leave gradients in them.
    variant.runs_directly = !variant.step.report().eager_reason.empty();
    variant.write_back(arguments);
    return results;
  }

  void forget() { variants_.clear(); }

  [[nodiscard]] const replay::Report& report() const {
    static const replay::Report kNone;
    return variants_.empty() ? kNone : variants_.front().step.report();
  }

 private:
  /// Each holds working memory, so the least recently used one makes way.
  static constexpr size_t kMostVariants = 16;

  struct NeedsHistory : std::exception {
    explicit NeedsHistory(std::vector<Tensor> results) : results(std::move(results)) {}
    std::vector<Tensor> results;
  };

  /// The step for one set of argument shapes. It reads its own copies of the arguments.
  struct Variant {
    Variant(State& state, std::span<const Tensor> arguments) : step([this, &state] { return state.evaluate(*this); }) {
      const c10::InferenceMode with_versions(false);
      // Until write_back(), the copies lead back to the arguments, in case the first run has to be the caller's own.
      for (const Tensor& argument : arguments) held.push_back(argument.clone(at::MemoryFormat::Contiguous));
      is_written.resize(held.size());
    }

    [[nodiscard]] bool fits(std::span<const Tensor> arguments) const {
      return grad_mode == at::GradMode::is_enabled() &&
             std::ranges::equal(held, arguments, [](const Tensor& a, const Tensor& b) {
               return a.sizes() == b.sizes() && a.dtype() == b.dtype() && a.device() == b.device() &&
                      a.requires_grad() == b.requires_grad();
             });
    }

    void write_back(std::span<const Tensor> arguments) {
      for (size_t i = 0; i < held.size(); ++i) {
        for (size_t j = 0; is_written[i] && j < held.size(); ++j) {
          require(
              i == j || !arguments[i].is_alias_of(arguments[j]),
              "compile: the function writes to argument {}, which shares its storage with argument {}; pass a clone", i,
              j);
        }
      }
      for (size_t i = 0; i < held.size(); ++i) {
        if (is_written[i]) arguments[i].detach().copy_(held[i].detach());
        if (!runs_directly && !held[i].is_leaf()) held[i].detach_().set_requires_grad(true);
      }
    }

    bool grad_mode = at::GradMode::is_enabled();
    std::vector<Tensor> held;
    std::vector<bool> is_written;
    replay::Step step;
    bool runs_directly = false;
  };

  Variant& variant_for(std::span<const Tensor> arguments) {
    const auto found = std::ranges::find_if(variants_, [&](const Variant& variant) { return variant.fits(arguments); });
    if (found != variants_.end()) {
      variants_.splice(variants_.begin(), variants_, found);
    } else {
      if (variants_.size() == kMostVariants) variants_.pop_back();
      variants_.emplace_front(*this, arguments);
      if (hooks_ > 0) variants_.front().step.disable("a parameter has a gradient hook, which a replay would not call");
    }
    return variants_.front();
  }

  std::vector<Tensor> evaluate(Variant& variant) const {
    const EagerLosses eager_losses;
    std::vector<int64_t> versions;
    versions.reserve(variant.held.size());
    for (const Tensor& held : variant.held) versions.push_back(held._version());
    std::vector<Tensor> results = (*function_)(variant.held);
    for (size_t i = 0; i < versions.size(); ++i) {
      if (variant.held[i]._version() != versions[i]) variant.is_written[i] = true;
    }

    if (updater_) {
      require(results.size() == 1 && results.front().defined() && results.front().numel() == 1,
              "compile: with an optimizer, the function must give one scalar tensor");
      for (const Tensor& gradient : gradients_of(results.front(), trainable_)) results.push_back(gradient);
    } else if (const replay::Recorder* recorder = replay::Interception::recorder();
               recorder != nullptr && !recorder->has_spent_history() &&
               std::ranges::any_of(results,
                                   [](const Tensor& result) { return result.defined() && result.requires_grad(); })) {
      throw NeedsHistory(std::move(results));
    }
    return results;
  }

  std::vector<Tensor> train(std::span<const Tensor> arguments) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      require(!arguments[i].requires_grad(),
              "compile: argument {} of a training step requires a gradient, which could not reach it. Compute it "
              "inside the function, or detach it",
              i);
    }
    const at::AutoGradMode with_gradients(true);
    const bool is_other = updater_->refresh();
    size_t count = 0;
    size_t hooks = 0;
    bool is_same = !is_other;
    for (const Tensor& parameter : updater_->parameters()) {
      if (!parameter.requires_grad()) continue;
      is_same = is_same && count < trainable_.size() && trainable_[count].is_same(parameter);
      ++count;
      hooks += hook_count(parameter);
    }
    if (!is_same || count != trainable_.size() || hooks != hooks_) {
      forget();
      hooks_ = hooks;
      trainable_.clear();
      std::ranges::copy_if(updater_->parameters(), std::back_inserter(trainable_), &Tensor::requires_grad);
    }

    Variant& variant = variant_for(arguments);
    const auto evaluation = [&] {
      for (size_t i = 0; i < arguments.size(); ++i) replay::copy_into(variant.held[i], arguments[i]);
      std::span<const Tensor> results;
      if (!run_finite(variant.step, results)) {
        throw NumericalError(fmt::format("compile: {} is not finite, so the parameters were left as they were",
                                         is_finite(results.front()) ? "a gradient" : "the loss"));
      }
      return Updater::Evaluation{results.front(), results.subspan(1)};
    };
    const Updater::Evaluation first = evaluation();
    std::vector<Tensor> loss = {copy_for_caller(first.loss)};
    updater_->step(trainable_, first, std::cref(evaluation));
    variant.write_back(arguments);
    return loss;
  }

  /// Making a tensor takes a fifth of a tiny step, so the last one is used again if the caller has let it go.
  const Tensor& copy_for_caller(const Tensor& loss) {
    const auto is_free = [&](const Tensor& last) {
      return last.use_count() == 1 && last.storage().use_count() == 1 && !last.is_inference() && last.is_cpu() &&
             loss.is_cpu() && last.dtype() == loss.dtype() && last.sizes() == loss.sizes();
    };
    if (!last_loss_ || !is_free(last_loss_->tensor()) || !last_loss_->is_unchanged())
      return last_loss_.emplace(replay::fresh_copy(loss)).tensor();
    replay::copy_into(last_loss_->tensor(), loss);
    return last_loss_->tensor();
  }

  const Function* function_ = nullptr;  // during a call
  std::list<Variant> variants_;         // the latest first
  std::optional<Updater> updater_;
  std::vector<Tensor> trainable_;
  size_t hooks_ = 0;
  std::optional<replay::Watch> last_loss_;
};

CompiledBase::CompiledBase(torch::optim::Optimizer* optimizer) : state_(std::make_unique<State>(optimizer)) {}
CompiledBase::CompiledBase(CompiledBase&&) noexcept = default;
CompiledBase& CompiledBase::operator=(CompiledBase&&) noexcept = default;
CompiledBase::~CompiledBase() = default;

void CompiledBase::forget() { state_->forget(); }
const replay::Report& CompiledBase::report() const { return state_->report(); }

std::vector<Tensor> CompiledBase::call(const Function& function, std::span<const Tensor> arguments) {
  return state_->call(function, arguments);
}

}  // namespace credence
