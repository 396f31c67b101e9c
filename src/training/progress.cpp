#include "training/progress.h"

#include <fmt/format.h>

#include <indicators/progress_bar.hpp>
#include <iostream>

namespace credence {

Progress::Progress(int64_t steps, int64_t epochs)
    : bar_(std::make_unique<indicators::ProgressBar>(
          indicators::option::BarWidth{24}, indicators::option::MaxProgress{static_cast<size_t>(steps)},
          indicators::option::ShowElapsedTime{true}, indicators::option::ShowRemainingTime{true},
          indicators::option::Stream{std::cerr})),
      steps_(steps),
      epochs_(epochs) {}

Progress::~Progress() {
  if (!bar_->is_completed()) bar_->mark_as_completed();
}

void Progress::update(int64_t steps_done, int64_t epoch, double loss) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_ && steps_done < steps_) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  bar_->set_option(indicators::option::PostfixText{fmt::format("epoch {}/{}  loss {:.4g}", epoch + 1, epochs_, loss)});
  bar_->set_progress(static_cast<size_t>(steps_done));
}

}  // namespace credence
