#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/flows/flow_map.h>

namespace credence::flows {
namespace {

class MapWithContext final : public Transform {
 public:
  MapWithContext(FlowMap map, Tensor context) : map_(std::move(map)), context_(std::move(context)) {}

  [[nodiscard]] std::string name() const override { return map_.name; }
  [[nodiscard]] Tensor forward(const Tensor& x) const override { return forward_and_log_det(x).value; }
  [[nodiscard]] Tensor inverse(const Tensor& y) const override { return inverse_and_log_det(y).value; }
  [[nodiscard]] Mapped forward_and_log_det(const Tensor& x) const override { return apply(x, Direction::kForward); }
  [[nodiscard]] Mapped inverse_and_log_det(const Tensor& y) const override { return apply(y, Direction::kInverse); }
  [[nodiscard]] int64_t input_rank() const override { return 1; }
  [[nodiscard]] int64_t output_rank() const override { return 1; }
  [[nodiscard]] bool is_pure() const override { return map_.is_pure; }
  [[nodiscard]] std::vector<Tensor> parameters() const override {
    std::vector<Tensor> all = map_.weights;
    if (context_.defined()) all.push_back(context_);
    return all;
  }

 private:
  [[nodiscard]] Mapped apply(const Tensor& point, Direction direction) const {
    const auto [value, log_det] = map_(point, context_, direction);
    return {value, log_det.expand_as(value.select(-1, 0))};
  }

  FlowMap map_;
  Tensor context_;
};

}  // namespace

Mapped FlowMap::operator()(const Tensor& point, const Tensor& context, Direction direction) const {
  require(point.dim() > 0 && point.sizes().back() == size, "{}: the point has shape {}; its last size must be {}", name,
          point.sizes(), size);
  if (!context.defined()) return formula(weights, point, context, direction);
  return formula(weights, at::broadcast_tensors({point, context.narrow(-1, 0, 1)}).front(), context, direction);
}

Bijector FlowMap::bijector(const Tensor& context) const { return MapWithContext(*this, context); }

FlowMap affine_map(std::string name, const Tensor& shift, const Tensor& log_scale) {
  const auto formula = [](const FlowMap::Weights& w, const Tensor& point, const Tensor&, Direction direction) {
    if (direction == Direction::kForward) return Mapped{w[0] + point * w[1].exp(), w[1].sum()};
    return Mapped{(point - w[0]) * (-w[1]).exp(), -w[1].sum()};
  };
  return {std::move(name), shift.sizes().back(), {shift, log_scale}, formula};
}

}  // namespace credence::flows
