#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/model/batches.h>

namespace credence {

Batch Batches::stack(const std::vector<Batch>& examples) {
  require(!examples.empty(), "the loader gave a batch of no examples");
  const auto stacked = [&](const std::function<const Tensor&(const Batch&)>& member) {
    if (!member(examples.front()).defined()) return Tensor();
    std::vector<Tensor> all;
    all.reserve(examples.size());
    for (const Batch& example : examples) all.push_back(member(example));
    return at::stack(all);
  };
  Batch batch;
  for (const auto group : {&Batch::x, &Batch::y}) {
    for (size_t i = 0; i < (examples.front().*group).size(); ++i)
      (batch.*group).push_back(stacked([&](const Batch& example) -> const Tensor& { return (example.*group).at(i); }));
  }
  batch.rows = stacked(&Batch::rows);
  batch.weights = stacked(&Batch::weights);
  return batch;
}

}  // namespace credence
