#include "training/team.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

#include <algorithm>
#include <iomanip>
#include <sstream>

namespace credence {

void Team::share_text(std::string& text, int from) {
  const Tensor length = at::full({}, std::ssize(text), at::kLong);
  communicator_.broadcast(length, from);
  const Tensor bytes = at::empty({length.item<int64_t>()}, at::kByte);
  if (rank() == from) std::ranges::copy(text, bytes.data_ptr<uint8_t>());
  communicator_.broadcast(bytes, from);
  text.assign(bytes.data_ptr<uint8_t>(), bytes.data_ptr<uint8_t>() + bytes.numel());
}

void Team::share(Snapshot& snapshot) {
  std::ostringstream listing;
  for (const auto& [name, tensor] : snapshot) {
    listing << std::quoted(name)
            << fmt::format(" {} {} {} ", static_cast<int>(tensor.scalar_type()), tensor.dim(),
                           fmt::join(tensor.sizes(), " "));
  }
  std::string text = listing.str();
  share_text(text, 0);
  if (rank() != 0) {
    snapshot.clear();
    std::istringstream entries(text);
    std::string name;
    for (int dtype = 0, dim = 0; entries >> std::quoted(name) >> dtype >> dim;) {
      Shape shape(dim);
      for (int64_t& size : shape) entries >> size;
      snapshot[name] = at::empty(shape, static_cast<at::ScalarType>(dtype));
    }
  }
  for (const auto& [name, tensor] : snapshot) communicator_.broadcast(tensor.cpu().contiguous(), 0);
}

void Team::follow_first(c10::function_ref<void(const FitArchive&)> keep) {
  Snapshot snapshot;
  if (rank() == 0) keep(FitArchive::saving(snapshot));
  share(snapshot);
  if (rank() != 0) keep(FitArchive::restoring(snapshot));
}

void Team::any_in_place(std::span<bool> flags) {
  const Tensor counts = at::empty({std::ssize(flags)}, at::kDouble);
  std::ranges::copy(flags, counts.data_ptr<double>());
  communicator_.sum(counts);
  for (size_t i = 0; i < flags.size(); ++i) flags[i] = counts.data_ptr<double>()[i] > 0;
}

std::string Team::first_text(std::span<const double> has_text, std::string own) {
  const auto first = std::ranges::find_if(has_text, [](double flag) { return flag != 0; }) - has_text.begin();
  share_text(own, static_cast<int>(first));
  return fmt::format("on rank {}, {}", first, own);
}

void Team::refuse_together(const std::string& context, c10::function_ref<void()> action) {
  const Tensor refusals = at::zeros({size()}, at::kDouble);
  std::string message;
  try {
    action();
  } catch (const std::invalid_argument& error) {
    refusals.data_ptr<double>()[rank()] = 1;
    message = error.what();
  }
  communicator_.sum(refusals);
  if (!refusals.any().item<bool>()) return;
  fail_together<std::invalid_argument>(context + ": " +
                                       first_text(std::span(refusals.const_data_ptr<double>(), size()), message));
}

}  // namespace credence
