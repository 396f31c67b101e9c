#include "training/same_fit.h"

#include <fmt/format.h>

#include <algorithm>

#include "training/state.h"

namespace credence {

void SameFit::expect(const FitArchive& whole) const {
  const FitArchive archive = whole.section("fit");
  const auto text = [](const auto& given) { return given ? fmt::format("{}", *given) : "unset"; };
  archive.expect("FitOptions",
                 fmt::format("seed {}\nvalidation_split {}\n{} validation\nlearning_rate {}\nkl_weight {}\nsamples {}\n"
                             "importance_samples {}\nclip_value {}\nclip_norm {}\n{} callbacks with state",
                             text(options.seed()), options.validation_split(), options.validation() ? "some" : "no",
                             text(options.learning_rate()), options.kl_weight(), options.samples(),
                             options.importance_samples(), text(options.clip_value()), text(options.clip_norm()),
                             std::ranges::count_if(callbacks, [](const Callback& c) { return bool(c.keep_state); })));
  feed.expect_same(archive);
  archive.expect("the model", model_layout(*state.model));
  archive.expect("the device", "the type " + c10::DeviceTypeName(device.type()));
  archive.expect("the optimizer", "the type " + optimizer_name(state.optimizer));
}

void SameFit::expect_of_ranks(Team& team) const {
  const auto expect_all = [&](const FitArchive& archive) {
    expect(archive);
    archive.expect("the plan", fmt::format("{} epochs", state.epochs));
  };
  Snapshot first;
  if (state.rank == 0) expect_all(FitArchive::saving(first));
  team.share(first);
  team.refuse_together("fit: every rank must make the same call as rank 0, with all of the data", [&] {
    if (state.rank != 0) expect_all(FitArchive::restoring(first));
  });
}

}  // namespace credence
