#include "training/fit_start.h"

#include <credence/core/error.h>

namespace credence {

void from_checkpoint(const FitStart& start, c10::function_ref<void()> read) {
  const std::string context = fmt::format("fit: cannot resume from {} (to start afresh, remove it or name another)",
                                          start.store != nullptr ? start.store->name() : "the checkpoint of rank 0");
  if (start.team != nullptr) return start.team->refuse_together(context, read);
  try {
    read();
  } catch (const std::invalid_argument& error) {
    refuse("{}: {}", context, error.what());
  }
}

}  // namespace credence
