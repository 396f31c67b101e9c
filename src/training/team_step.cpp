#include "training/team_step.h"

#include <ATen/ATen.h>
#include <c10/util/ScopeExit.h>
#include <credence/core/error.h>
#include <credence/math/scalar_functions.h>

#include <algorithm>

#include "model/data.h"
#include "training/gradients.h"
#include "training/state.h"

namespace credence {

TeamStep::TeamStep(Team& team, const FitState& state, const FitOptions& options, at::Generator generator)
    : team_(team), state_(state), options_(options), generator_(std::move(generator)) {}

void TeamStep::note_batch(const Batch& batch) {
  digest_ = 0;
  for (const Tensor& each : tensors_of(batch)) digest_ += data_digest(each);
}

/// All other draws, such as Dropout's, come from the global generators. For the step those get a seed of this rank and
/// step. Between steps they are alike on all ranks, so that loaders shuffle alike and rank 0's state is everybody's.
std::span<const Tensor> TeamStep::with_own_draws(c10::function_ref<std::span<const Tensor>()> evaluate) const {
  Snapshot before;
  keep_global_generators(FitArchive::saving(before), generator_.device());
  const auto restore =
      c10::make_scope_exit([&] { keep_global_generators(FitArchive::restoring(before), generator_.device()); });
  math::ScalarRandom seeds(math::ScalarRandom(generator_.current_seed()).bits() +
                           (state_.history.steps * team_.size()) + team_.rank());
  for (at::Generator& global : global_generators(generator_.device())) {
    const std::scoped_lock lock(global.mutex());
    global.set_current_seed(seeds.bits());
  }
  return evaluate();
}

void TeamStep::exchange(const Tensor& message, const std::optional<std::string>& failure) {
  const int ranks = team_.size();
  double rates = 0;
  for (const auto& group : state_.optimizer.param_groups()) rates += group.options().get_lr();
  const Tensor reports = at::zeros({kReportSize, ranks}, at::kDouble);
  const auto row = [&](int report) { return std::span(reports.data_ptr<double>() + (report * ranks), ranks); };
  const std::array<double, kReportSize> own = {failure ? 1.0 : 0.0,
                                               state_.interrupt ? 1.0 : 0.0,
                                               state_.kl_weight,
                                               rates,
                                               digest_,
                                               static_cast<double>(term_count_),
                                               static_cast<double>(element_count_)};
  for (int report = 0; report < kReportSize; ++report) row(report)[team_.rank()] = own[report];
  const Tensor head = message.narrow(0, 0, reports.numel()).view_as(reports);
  head.copy_(reports);
  team_.communicator().sum(message);
  reports.copy_(head);

  if (std::ranges::max(row(kFailed)) > 0)
    team_.fail_together<NumericalError>(team_.first_text(row(kFailed), failure.value_or("")));
  is_interrupted_ = std::ranges::max(row(kInterrupt)) > 0;
  const auto require_alike = [&](Report report, double tolerance, std::string_view what, std::string_view rule) {
    const auto other =
        std::ranges::find_if(row(report), [&](double v) { return std::abs(v - row(report)[0]) > tolerance; });
    if (other == row(report).end()) return;
    team_.fail_together<std::invalid_argument>(fmt::format("fit: at step {}, rank {} has {} than rank 0; {}",
                                                           state_.history.steps + 1, other - row(report).begin(), what,
                                                           rule));
  };
  constexpr std::string_view kCallbackRule = "callbacks must make the same changes on every rank";
  require_alike(kKlWeight, 1e-6 * row(kKlWeight)[0], "another KL weight", kCallbackRule);
  require_alike(kRates, 1e-6 * std::abs(row(kRates)[0]), "other learning rates", kCallbackRule);
  require_alike(kTerms, 0, "other loss terms", kCallbackRule);
  require_alike(kElements, 0, "other trainable parameters", kCallbackRule);
  require_alike(kDigest, kDigestTolerance, "another batch", "every rank's loader must give the same whole batches");
}

void TeamStep::lay_out(const std::vector<Tensor>& trainable) {
  statistics_.clear();
  for (const auto& module : normalising_modules(*state_.model))
    std::ranges::copy_if(module->buffers(), std::back_inserter(statistics_), &Tensor::is_floating_point);
  std::vector<Shape> shapes(term_count_);
  for (const auto* tensors : {&trainable, &std::as_const(statistics_)}) {
    for (const Tensor& tensor : *tensors) shapes.push_back(tensor.sizes().vec());
  }
  int64_t end = (kReportSize * team_.size()) + std::ssize(trainable);
  int64_t length = end;
  for (const Shape& shape : shapes) length += c10::multiply_integers(shape);
  const bool is_wide = std::ranges::count(trainable, at::kDouble, &Tensor::scalar_type) > 0;
  message_ = at::empty({length}, is_wide ? at::kDouble : at::kFloat);
  slots_.clear();
  for (const Shape& shape : shapes) {
    slots_.push_back(message_.narrow(0, end, c10::multiply_integers(shape)).view(shape));
    end += slots_.back().numel();
  }
}

std::span<const Tensor> TeamStep::combine(const std::vector<Tensor>& trainable,
                                          c10::function_ref<std::span<const Tensor>()> evaluate) {
  std::span<const Tensor> own;
  std::optional<std::string> failure;
  try {
    own = with_own_draws(evaluate);
  } catch (const NumericalError& error) {
    failure = error.what();
  }
  const at::NoGradGuard no_grad;
  const int64_t report_length = kReportSize * team_.size();
  if (!message_.defined()) {  // the ranks must know that their messages are equally long
    term_count_ = std::ssize(own) - std::ssize(trainable);
    element_count_ = 0;
    for (const Tensor& parameter : trainable) element_count_ += parameter.numel();
    exchange(at::empty({report_length}, at::kDouble), failure);
    lay_out(trainable);
  }
  require(failure || own.size() == term_count_ + trainable.size(),
          "fit: the model reported {} loss terms for one batch and {} for the next; their number must not change",
          term_count_, own.size() - trainable.size());

  message_.zero_();
  const Tensor has_gradient = at::zeros({std::ssize(trainable)}, at::kDouble);
  for (int64_t i = 0; i < std::ssize(own); ++i) {
    if (!own[i].defined()) continue;
    slots_[i].copy_(own[i].view(slots_[i].sizes()));
    if (i >= term_count_) has_gradient.data_ptr<double>()[i - term_count_] = 1;
  }
  const std::span<const Tensor> statistics = std::span(slots_).last(statistics_.size());
  for (size_t i = 0; i < statistics.size(); ++i) statistics[i].copy_(statistics_[i]);
  const Tensor flags = message_.narrow(0, report_length, has_gradient.numel()).copy_(has_gradient);
  message_.div_(team_.size());  // before the sum, which then cannot overflow
  exchange(message_, failure);

  for (size_t i = 0; i < statistics.size(); ++i) statistics_[i].copy_(statistics[i]);
  has_gradient.copy_(flags);
  std::vector<Tensor> gradients(trainable.size());
  for (size_t i = 0; i < trainable.size(); ++i) {
    if (has_gradient.data_ptr<double>()[i] > 0)
      gradients[i] = slots_[term_count_ + i].to(trainable[i].device(), trainable[i].scalar_type());
  }
  clip(gradients, options_.clip_value(), options_.clip_norm());
  results_.assign(slots_.begin(), slots_.begin() + term_count_);
  results_.insert(results_.end(), gradients.begin(), gradients.end());
  return results_;
}

}  // namespace credence
