#include <credence/distributions/parametric.h>
#include <credence/replay/primitives.h>

namespace credence::dist {
namespace {

Shape batch_of(const char* name, const std::vector<Tensor>& parameters, const Shape& ranks) {
  Shape batch;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const at::IntArrayRef sizes = parameters[i].sizes();
    require(std::ssize(sizes) >= ranks[i], "{}: parameter {} has shape {}; it needs at least {} dimensions", name, i,
            sizes, ranks[i]);
    const at::IntArrayRef own = sizes.slice(0, sizes.size() - ranks[i]);
    const auto next = broadcast_shapes(batch, own);
    if (!next) refuse("{}: parameters with batch shapes {} and {} do not broadcast", name, batch, own);
    batch = *next;
  }
  return batch;
}

}  // namespace

ParametricFamily::ParametricFamily(const char* name, std::initializer_list<Operand> parameters)
    : ParametricFamily(name, unify(name, parameters), Shape(parameters.size(), 0), {}) {}

ParametricFamily::ParametricFamily(const char* name, std::vector<Tensor> parameters, Shape ranks, Shape event_shape)
    : Family({}, std::move(event_shape), std::move(parameters)), name_(name), ranks_(std::move(ranks)) {
  replace(batch_of(name, this->parameters(), ranks_), this->parameters());
}

Tensor ParametricFamily::batch_template() const {
  std::vector<Tensor> members = parameters();
  for (size_t i = 0; i < members.size(); ++i) {
    for (int64_t dim = 0; dim < ranks_[i]; ++dim) members[i] = members[i].select(-1, 0);
  }
  return members.size() == 1 ? members.front() : at::broadcast_tensors(members).front();
}

Tensor ParametricFamily::over_batch(const Operand& statistic, int64_t rank) const {
  const Tensor value = statistic.is_number() ? statistic.to(options()) : statistic.tensor();
  return at::broadcast_tensors({value, math::unsqueeze_back(batch_template(), rank)}).front();
}

void ParametricFamily::map_parameters(const BatchMap& map) {
  std::vector<Tensor> mapped;
  mapped.reserve(ranks_.size());
  for (size_t i = 0; i < ranks_.size(); ++i) mapped.push_back(map(over_batch(parameter(i), ranks_[i])));
  replace(batch_of(name_, mapped, ranks_), mapped);
}

Tensor where_inside(const Tensor& inside, const Tensor& value, const Operand& stand_in,
                    const std::function<Tensor(const Tensor&)>& formula, const Operand& outside, int64_t rank) {
  if (replay::surely(inside)) return formula(value);
  const Tensor result = formula(at::where(math::unsqueeze_back(inside, rank), value, stand_in.to(value.options())));
  return at::where(inside, result, outside.to(result.options()));
}

}  // namespace credence::dist
