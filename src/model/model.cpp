#include <credence/core/error.h>
#include <credence/model/model.h>

namespace credence {

void Model::refuse_null() const { require(module() != nullptr, "the model is a null pointer"); }

const SequentialImpl* Model::sequential() const {
  const torch::nn::Module& root = *module();
  return typeid(root) == typeid(SequentialImpl) ? root.as<SequentialImpl>() : nullptr;
}

std::vector<Distribution> Model::operator()(const TensorGroup& x) const {
  // A module may work in place; a Sequential makes its own copy.
  auto heads = call_(*module(), sequential() != nullptr ? x : x.map([](const Tensor& each) { return each.clone(); }));
  if (!heads) refuse("x has {} tensors, but the forward() of {} does not take that many", x.size(), type_name(**this));
  if (heads->empty()) refuse("the forward() of {} gives no distribution", type_name(**this));
  return std::move(*heads);
}

}  // namespace credence
