#include <credence/training/callbacks.h>

#include <array>
#include <atomic>
#include <csignal>
#include <ctime>
#include <mutex>

namespace credence::callbacks {
namespace {

/// While any lives, in any thread, SIGINT and SIGTERM are noted instead of ending the process.
class SignalCatcher {
 public:
  SignalCatcher() {
    const std::scoped_lock lock(shared.mutex);
    if (shared.users++ > 0) return;
    shared.caught = 0;
    shared.was_seen = false;
    struct sigaction action{};
    action.sa_handler = note;
    action.sa_flags = SA_RESTART;
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &action, &shared.before[i]);
  }
  SignalCatcher(const SignalCatcher&) = delete;
  SignalCatcher& operator=(const SignalCatcher&) = delete;

  ~SignalCatcher() {
    const std::scoped_lock lock(shared.mutex);
    if (--shared.users > 0) return;
    put_handlers_back();
    // One that came after the last step must not be lost.
    if (shared.caught != 0 && !shared.was_seen) std::raise(shared.caught);
  }

  static bool has_caught() { return shared.caught.load(std::memory_order_relaxed) != 0 && (shared.was_seen = true); }

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM};

  struct Shared {
    std::mutex mutex;
    int users;
    std::array<struct sigaction, kSignals.size()> before;
    std::atomic<int> caught;
    std::atomic<std::time_t> caught_at;
    std::atomic<bool> was_seen;
  };
  static inline Shared shared{};

  static void put_handlers_back() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &shared.before[i], nullptr);
  }

  /// Launchers often pass on a signal that the process also got itself, so only a later one counts as a second.
  static void note(int signal) {
    const std::time_t now = std::time(nullptr);
    if (shared.caught == 0) {
      shared.caught_at = now;
      shared.caught = signal;
    } else if (now > shared.caught_at + 1) {
      put_handlers_back();
      std::raise(signal);
    }
  }
};

}  // namespace

Callback stop_on_signal() {
  return {.on_start = [](FitState& state) { state.held.push_back(std::make_shared<SignalCatcher>()); },
          .after_step = [](FitState& state) { state.interrupt = SignalCatcher::has_caught() || state.interrupt; }};
}

}  // namespace credence::callbacks
