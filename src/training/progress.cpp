#include "training/progress.h"

#include <fmt/format.h>

#include <indicators/progress_bar.hpp>
#include <iostream>

namespace credence {

constexpr size_t kProgressTicks = 10000;

Progress::Progress(int64_t epochs)
    : bar_(std::make_unique<indicators::ProgressBar>(
          indicators::option::BarWidth{24}, indicators::option::MaxProgress{kProgressTicks},
          indicators::option::ShowElapsedTime{true}, indicators::option::ShowRemainingTime{true},
          indicators::option::Stream{std::cerr})),
      epochs_(epochs) {}

Progress::~Progress() {
  if (!bar_->is_completed()) bar_->mark_as_completed();
}

void Progress::update(double share, int64_t epoch, double loss) {
  update(share, [&] { return fmt::format("epoch {}/{}  loss {:.4g}", epoch + 1, epochs_, loss); });
}

void Progress::update(double share, const std::function<std::string()>& text) {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_draw_ && share < 1) return;
  next_draw_ = now + std::chrono::milliseconds(100);
  bar_->set_option(indicators::option::PostfixText{text()});
  bar_->set_progress(static_cast<size_t>(share * kProgressTicks));
}

}  // namespace credence
