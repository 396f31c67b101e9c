#pragma once

#include <c10/util/FunctionRef.h>
#include <credence/training/communicator.h>
#include <credence/training/fit_archive.h>

#include <span>

namespace credence {

/// How the ranks of one fit come to agree. Every rank makes each call.
class Team {
 public:
  explicit Team(Communicator& communicator) : communicator_(communicator) {}

  [[nodiscard]] Communicator& communicator() const { return communicator_; }
  [[nodiscard]] int rank() const { return communicator_.rank(); }
  [[nodiscard]] int size() const { return communicator_.size(); }

  /// Replaces the snapshot by that of rank 0.
  void share(Snapshot& snapshot);
  /// Rank 0 runs `keep` to save, and the others to restore from that.
  void follow_first(c10::function_ref<void(const FitArchive&)> keep);
  /// For each flag, whether any rank has set it.
  template <size_t kCount>
  std::array<bool, kCount> any(std::array<bool, kCount> flags) {
    any_in_place(flags);
    return flags;
  }
  /// If `action` refuses on any rank, this refuses on all.
  void refuse_together(const std::string& context, c10::function_ref<void()> action);
  /// The text of the first rank for which `has_text` is set, after its number.
  std::string first_text(std::span<const double> has_text, std::string own);

  /// For an error that every rank throws at this point, so that the communicator stays usable.
  template <class Error>
  [[noreturn]] void fail_together(const std::string& message) {
    has_failed_together_ = true;
    throw Error(message);
  }
  [[nodiscard]] bool has_failed_together() const { return has_failed_together_; }

 private:
  void any_in_place(std::span<bool> flags);
  void share_text(std::string& text, int from);

  Communicator& communicator_;
  bool has_failed_together_ = false;
};

}  // namespace credence
