#pragma once

#include <credence/model/model.h>

namespace credence {

/// How many gradient hooks the tensor has.
size_t hook_count(const Tensor& parameter);

/// Whether the tensor has a storage and strides, as a sparse or nested one has not.
inline bool is_ordinary_array(const Tensor& tensor) { return tensor.layout() == at::kStrided && !tensor.is_nested(); }

/// The model without a share in its root, if that is a Sequential, so that it can lie on the root's own shelf.
Model without_owning(const Model& model);

/// Whether a model may be replayed, and whether a recording of it is still current.
class Purity {
 public:
  Purity(const Model& model, const std::vector<Tensor>& optimized);

  /// Empty if every module is known to be pure. Otherwise it names one that is not, and says what to do.
  [[nodiscard]] const std::string& objection() const { return objection_; }
  /// Whether any module's options, mode or members have changed, or any parameter's frozen flag, prior or hooks.
  [[nodiscard]] bool has_changed() const;
  /// The label of a module of unknown size, whose changes has_changed() would miss. Empty if there is none.
  [[nodiscard]] const std::string& unwatched() const { return unwatched_; }
  /// Whether it runs anything that is pure only on the user's word. What that reads may change unseen.
  [[nodiscard]] bool has_vouched_code() const { return has_vouched_code_; }

 private:
  struct Region {
    std::shared_ptr<const torch::nn::Module> owner;
    std::span<const std::byte> live;
    std::vector<std::byte> seen;
  };
  struct Flags {
    Tensor parameter;
    bool requires_grad;
    size_t hooks;
  };

  void inspect(const std::shared_ptr<torch::nn::Module>& module, const std::string& path, const ModuleHandle* handle,
               bool vouched);
  /// Watches what a built-in or stock module keeps outside its own bytes, and can change in place.
  void watch_options(const std::shared_ptr<torch::nn::Module>& module);

  std::string objection_;
  std::string unwatched_;
  std::vector<Region> regions_;
  std::vector<Flags> flags_;
  std::vector<std::pair<Parameter, std::optional<Distribution>>> priors_;
  std::vector<std::optional<Distribution>> held_;  // so that no other prior comes to lie at the same address
  bool has_vouched_code_ = false;
};

}  // namespace credence
