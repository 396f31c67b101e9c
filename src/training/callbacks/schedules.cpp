#include <credence/core/error.h>
#include <credence/training/callbacks.h>

#include <cmath>
#include <numbers>

namespace credence::callbacks {
namespace {

/// Scales each group's learning rate, and follows changes that others make to it.
class ScaledRates {
 public:
  void clear() { groups_.clear(); }

  void apply(torch::optim::Optimizer& optimizer, double factor) {
    auto& all = optimizer.param_groups();
    for (size_t i = 0; i < all.size(); ++i) {
      const double rate = all[i].options().get_lr();
      if (i == groups_.size()) groups_.push_back({rate, rate});
      auto& [own, scaled] = groups_[i];
      if (rate != scaled) own = scaled > 0 ? own * (rate / scaled) : rate;
      scaled = own * factor;
      all[i].options().set_lr(scaled);
    }
  }

  void keep(const FitArchive& archive, size_t group_count) {
    archive.expect("the callback", "the state of a schedule");
    size_t count = groups_.size();
    archive.keep("groups", count);
    groups_.resize(std::min(count, group_count));
    for (size_t i = 0; i < groups_.size(); ++i) {
      archive.keep(fmt::format("own_{}", i), groups_[i].own);
      archive.keep(fmt::format("scaled_{}", i), groups_[i].scaled);
    }
  }

 private:
  struct Rate {
    double own;
    double scaled;
  };
  std::vector<Rate> groups_;
};

void require_share(std::string_view owner, std::string_view name, double value) {
  require(value >= 0 && value <= 1, "{}: {} is {}; it must lie in [0, 1]", owner, name, value);
}

}  // namespace

Callback schedule(std::function<double(double)> factor) {
  require(factor != nullptr, "schedule: factor is an empty function");
  const auto rates = std::make_shared<ScaledRates>();
  const auto scale = [rates, factor = std::move(factor)](FitState& state) {
    const double value = factor(state.progress);
    require(value >= 0 && std::isfinite(value),
            "schedule: the factor at progress {} is {}; it must be finite and not negative", state.progress, value);
    rates->apply(state.optimizer, value);
  };
  return {.on_start = [rates](FitState&) { rates->clear(); },
          .before_step = scale,
          .on_finish = [rates](FitState& state) { rates->apply(state.optimizer, 1); },
          .keep_state =
              [rates](FitState& state, const FitArchive& archive) {
                rates->keep(archive, state.optimizer.param_groups().size());
              }};
}

Callback cosine_decay(double final_factor, double warmup) {
  require_share("cosine_decay", "final_factor", final_factor);
  require_share("cosine_decay", "warmup", warmup);
  return schedule([final_factor, warmup](double progress) {
    if (progress < warmup) return progress / warmup;
    return std::lerp(final_factor, 1.0, 0.5 + (0.5 * std::cos(std::numbers::pi * (progress - warmup) / (1 - warmup))));
  });
}

Callback exponential_decay(double final_factor) {
  require_positive("exponential_decay", "final_factor", final_factor);
  return schedule([final_factor](double progress) { return std::pow(final_factor, progress); });
}

Callback kl_annealing(double share) {
  require(share > 0 && share <= 1, "kl_annealing: share is {}; it must lie in (0, 1]", share);
  const auto full = std::make_shared<double>();
  return {.on_start = [full](FitState& state) { *full = state.kl_weight; },
          .before_step = [full,
                          share](FitState& state) { state.kl_weight = *full * std::min(state.progress / share, 1.0); }};
}

}  // namespace credence::callbacks
