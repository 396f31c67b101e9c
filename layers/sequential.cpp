#include <credence/core/error.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>
#include <credence/layers/sequential.h>
#include <credence/parameters/modules.h>

#include <algorithm>

namespace credence {
namespace {

std::string label_within(const torch::nn::Module& root, const Stage& stage) {
  const std::vector<NamedModule> modules = distinct_modules(root);
  return label(*std::ranges::find(modules, stage.module().get(), &NamedModule::module));
}

/// `message` under the layer's label, which replaces the bare type name that a layer starts its own messages with.
std::string under_label(const std::string& label, std::string_view message) {
  const std::string own = label.substr(0, label.find('[')) + ": ";
  if (message.starts_with(own)) message.remove_prefix(own.size());
  return fmt::format("{}: {}", label, message);
}

}  // namespace

Tensor to_tensor(const Activation& activation) {
  if (const auto* tensor = std::get_if<Tensor>(&activation)) return *tensor;
  const auto& distribution = std::get<Distribution>(activation);
  const auto& convert = distribution.annotation().to_tensor;
  return convert ? convert(distribution) : Pass::current().sample(distribution);
}

Distribution to_distribution(const Activation& activation) {
  const auto* tensor = std::get_if<Tensor>(&activation);
  if (tensor == nullptr) return std::get<Distribution>(activation);
  return dist::Independent(dist::Deterministic(*tensor, Validate::kNo), std::max<int64_t>(tensor->dim() - 1, 0));
}

bool stands_for_tensor(const Distribution& distribution) {
  return distribution.is<dist::Independent>() && distribution.as<dist::Independent>().base().is<dist::Deterministic>();
}

SequentialImpl::SequentialImpl() = default;

void SequentialImpl::push_back(const Stage& stage) {
  require(stage.module() != nullptr, "Sequential: layer {} is a null pointer", size());
  require(std::ranges::count(distinct_modules(*stage.module()), &module(), &NamedModule::module) == 0,
          "Sequential: layer {} contains the Sequential itself", size());
  register_module(std::to_string(size()), stage.module());
  stages_.push_back(stage);
}

std::vector<const Stage*> SequentialImpl::leaves() const {
  std::vector<const Stage*> all;
  for (const Stage& stage : stages_) {
    const Module& child = *stage.module();
    if (typeid(child) == typeid(SequentialImpl)) {
      std::ranges::copy(dynamic_cast<const SequentialImpl&>(child).leaves(), std::back_inserter(all));
    } else {
      all.push_back(&stage);
    }
  }
  return all;
}

Distribution SequentialImpl::forward(const Tensor& x) {
  const auto& runner = Pass::current().runner;
  return runner ? runner(*this, x) : run(x, {});
}

Distribution SequentialImpl::run(const Tensor& x, const std::function<void(size_t, Activation&)>& before) const {
  const std::vector<const Stage*> chain = leaves();
  require(!chain.empty(), "Sequential: it has no layers");
  require(x.defined(), "Sequential: x is an undefined tensor");
  Activation activation = x.clone();  // a layer may work in place
  for (size_t i = 0; i < chain.size(); ++i) {
    const auto here = [&] { return label_within(*this, *chain[i]); };
    try {
      if (before) before(i, activation);
      activation = (*chain[i])(activation);
    } catch (const NumericalError& error) {
      throw NumericalError(under_label(here(), error.what()));
    } catch (const std::invalid_argument& error) {
      const bool follows_distribution = i > 0 && std::holds_alternative<Distribution>(activation);
      refuse("{}{}", under_label(here(), error.what()),
             follows_distribution ? " (its input comes from " + label_within(*this, *chain[i - 1]) + ")" : "");
    } catch (const c10::Error& error) {
      refuse("{}: {}", here(), error.what_without_backtrace());
    }
  }
  Distribution output = to_distribution(activation);
  if (output.annotation().maker != nullptr) return output;
  Annotation annotation = output.annotation();
  annotation.maker = chain.back()->module().get();
  return output.annotated(std::move(annotation));
}

std::vector<Tensor> SequentialImpl::parameters(bool recurse) const {
  return recurse ? distinct_parameters(*this).values() : std::vector<Tensor>();
}

std::shared_ptr<torch::nn::Module> SequentialImpl::clone(const std::optional<torch::Device>& device) const {
  const CloneScope scope(device);
  auto copy = std::make_shared<SequentialImpl>();
  copy->train(is_training());  // before it has children, which keep their own modes
  copy->set_row_count(row_count());
  for (const Stage& stage : stages_) copy->push_back(stage.with(CloneScope::clone(stage.module())));
  return copy;
}

torch::nn::Module& SequentialImpl::module_at(size_t index) const {
  require(index < size(), "Sequential.at: index is {}; there are {} layers", index, size());
  return *stages_[index].module();
}

void SequentialImpl::refuse_type(size_t index, const std::type_info& wanted) const {
  refuse("Sequential.at: layer {} is {}, not {}", index, module_at(index).name(), c10::demangle(wanted.name()));
}

}  // namespace credence
