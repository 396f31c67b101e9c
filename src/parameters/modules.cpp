#include <credence/parameters/modules.h>
#include <fmt/format.h>

#include <unordered_set>

namespace credence {
namespace {

void add_modules(const NamedModule& named, std::unordered_set<const void*>& seen, std::vector<NamedModule>& all) {
  if (!seen.insert(named.module).second) return;
  all.push_back(named);
  for (const auto& child : named.module->named_children()) {
    add_modules({named.path.empty() ? child.key() : named.path + "." + child.key(), child.value().get()}, seen, all);
  }
}

}  // namespace

std::vector<NamedModule> distinct_modules(const torch::nn::Module& root) {
  std::unordered_set<const void*> seen;
  std::vector<NamedModule> all;
  add_modules({"", &root}, seen, all);
  return all;
}

torch::OrderedDict<std::string, Tensor> distinct_parameters(const torch::nn::Module& root) {
  std::unordered_set<const void*> seen;
  torch::OrderedDict<std::string, Tensor> distinct;
  for (const auto& entry : root.named_parameters()) {
    if (seen.insert(entry.value().unsafeGetTensorImpl()).second) distinct.insert(entry.key(), entry.value());
  }
  return distinct;
}

std::string type_name(const torch::nn::Module& module) {
  std::string name = module.name();
  name = name.substr(0, name.find('<'));
  name = name.substr(name.rfind(':') + 1);
  return name.ends_with("Impl") ? name.substr(0, name.size() - 4) : name;
}

std::string label(const NamedModule& named) {
  return named.path.empty() ? type_name(*named.module) : fmt::format("{}[{}]", type_name(*named.module), named.path);
}

void move_tensors(const torch::nn::Module& module, std::optional<torch::Device> device,
                  std::optional<torch::Dtype> dtype, bool non_blocking) {
  const at::NoGradGuard no_grad;
  const auto moved = [&](const Tensor& tensor) {
    const torch::Dtype wanted =
        tensor.is_floating_point() ? dtype.value_or(tensor.scalar_type()) : tensor.scalar_type();
    return tensor.to(device.value_or(tensor.device()), wanted, non_blocking);
  };
  for (const auto& tensors : {module.parameters(), module.buffers()}) {
    for (const Tensor& tensor : tensors) {
      const Tensor data = moved(tensor);
      if (data.is_same(tensor)) continue;
      tensor.set_data(data);
      if (tensor.grad().defined()) tensor.mutable_grad() = moved(tensor.grad());
    }
  }
  // Recurrent layers keep a flat copy of their weights, which their own to() renews.
  if (!device) return;
  for (const auto& child : module.children()) child->to(*device, non_blocking);
}

void set_trainable(const torch::nn::Module& module, bool trainable) {
  for (const Tensor& parameter : module.parameters()) {
    if (parameter.is_floating_point()) parameter.set_requires_grad(trainable);
    if (!trainable) parameter.mutable_grad().reset();  // or an optimizer would go on applying the last gradient
  }
}

}  // namespace credence
