#pragma once

#include <credence/core/tensor_group.h>

#include <functional>
#include <memory>
#include <ranges>

namespace credence {

struct Batch {
  TensorGroup x;
  TensorGroup y{};   ///< one for each head; a density model has none
  Tensor rows{};     ///< the int64 index of each row in the training data; a LatentVariable without encoder needs them
  Tensor weights{};  ///< of each row; they multiply its likelihood and its own KL terms
};

/// Data that come a batch at a time, as often as asked. It refers to its source, which must outlive it.
class Batches {
 public:
  using Visitor = std::function<void(const Batch&)>;

  /// From a torch::data loader, or any range, of Batch, of torch::data::Example or of vectors of unstacked examples.
  template <class Range>
    requires requires(Range& range) { range.begin() != range.end(); } && (!std::convertible_to<Range&, TensorGroup>)
  Batches(Range& range)
      : for_each_([&range](const Visitor& visit) {
          for (auto&& item : range) visit(to_batch(item));
        }) {}
  template <class Loader>
  Batches(const std::unique_ptr<Loader>& loader) : Batches(*loader) {}
  /// One batch, which it keeps.
  explicit Batches(Batch batch) : for_each_([batch = std::move(batch)](const Visitor& visit) { visit(batch); }) {}

  void for_each(const Visitor& visit) const { for_each_(visit); }

 private:
  static Batch stack(const std::vector<Batch>& examples);

  template <class Item>
  static Batch to_batch(const Item& item) {
    if constexpr (std::same_as<Item, Batch>) {
      return item;
    } else if constexpr (requires { item.target; }) {
      return {item.data, item.target};
    } else if constexpr (std::ranges::range<Item>) {
      std::vector<Batch> examples;
      examples.reserve(item.size());
      for (const auto& example : item) examples.push_back(to_batch(example));
      return stack(examples);
    } else {
      return {item.data};
    }
  }

  std::function<void(const Visitor&)> for_each_;
};

}  // namespace credence
