#pragma once

#include <credence/layers/stage.h>

#include <mutex>

namespace credence {

/// What `predict` and `loss` keep of their work on a model. It goes with the model, and is neither cloned nor saved.
struct Shelf {
  std::mutex mutex;
  std::vector<std::shared_ptr<void>> items;
  std::shared_ptr<void> losses;
};

/// A chain of our layers, stock modules, your own modules and other Sequentials. A layer that wants a tensor and
/// follows a distribution gets one draw from it.
class SequentialImpl : public BuiltIn<SequentialImpl, Layer> {
 public:
  SequentialImpl();
  template <std::convertible_to<Stage>... Modules>
  explicit SequentialImpl(const Modules&... modules) : SequentialImpl() {
    (push_back(modules), ...);
  }

  void push_back(const Stage& stage);

  /// One trip, with fresh draws. If the last layer gives a tensor, the result has all its mass there.
  Distribution forward(const Tensor& x);

  /// credence::build() on this model.
  void build(const Tensor& x, const Tensor& y = {});

  /// Each tensor once, even if its layer is used twice.
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the base method is not virtual
  [[nodiscard]] std::vector<Tensor> parameters(bool recurse = true) const;

  [[nodiscard]] size_t size() const { return stages_.size(); }
  [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
  /// The module at `index`, as in at<layers::GPImpl>(1).
  template <class M>
  [[nodiscard]] M& at(size_t index) const {
    M* typed = dynamic_cast<M*>(&module_at(index));
    if (typed == nullptr) refuse_type(index, typeid(M));
    return *typed;
  }

  /// The stages in order, with nested Sequentials opened.
  [[nodiscard]] std::vector<const Stage*> leaves() const;
  /// forward(), which first shows `before` the index and the input of each leaf.
  Distribution run(const Tensor& x, const std::function<void(size_t, Activation&)>& before) const;

  [[nodiscard]] std::shared_ptr<Module> clone(const std::optional<torch::Device>& device = {}) const override;
  void reset() override {}
  [[nodiscard]] Shelf& shelf() const { return *shelf_; }

 private:
  [[nodiscard]] Module& module_at(size_t index) const;
  [[noreturn]] void refuse_type(size_t index, const std::type_info& wanted) const;

  std::vector<Stage> stages_;
  std::shared_ptr<Shelf> shelf_ = std::make_shared<Shelf>();
};
TORCH_MODULE(Sequential);

}  // namespace credence
