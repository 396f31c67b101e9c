#include "export/public_methods.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace credence {
namespace {

constexpr const char* kInputCheck = R"(
def _input_{index}(self, x: Tensor, first: Tensor) -> Tensor:
    if x.dim() == 1 and {takes_column}:
        x = x.unsqueeze(1)
    row: List[int] = {row}
    assert x.dim() > 0 and x.shape[1:] == row, "{name} has shape {{}}; each row must have shape {{}}".format(x.shape, row)
    assert x.size(0) == first.size(0), "{name} has {{}} rows; it must have {{}}".format(x.size(0), first.size(0))
    return x.to(self.x_like_{index}.dtype)
)";

constexpr const char* kTargetCheck = R"(
def _target_{index}(self, y: Tensor, first: Tensor) -> Tensor:
    row: List[int] = {row}
    shape = [first.size(0)] + row
    fits = y.shape == shape or y.shape + [1] == shape or y.shape == shape + [1]
    assert fits, "{name} has shape {{}}; it must have shape {{}}".format(y.shape, shape)
    return y.reshape(shape).to(self.y_like_{index}.dtype)
)";

constexpr const char* kPublicMethods = R"(
def forward(self, {x_parameters}):
    return self._moments({x_checked})

def log_prob(self, {x_parameters}, {y_parameters}) -> Tensor:
    return self._log_prob({x_checked}, {y_checked})[0]

def sample(self, {x_parameters}, n: int):
    inputs = [{x_checked}]
    assert n > 0, "n is {{}}; it must be positive".format(n)
    if {shares_draws}:
        draws = [self._draw({inputs}) for _ in range(n)]
        return {stacked}
    rows = inputs[0].size(0)
    inputs = [each.expand([n] + each.shape).flatten(0, 1) for each in inputs]
    draw = self._draw({inputs})
    return {unflattened}
)";

const char* python(bool flag) { return flag ? "True" : "False"; }

std::string argument_name(std::string_view letter, const TensorGroup& group, size_t index) {
  return group.size() == 1 ? std::string(letter) : fmt::format("{}{}", letter, index);
}

}  // namespace

std::string public_methods(const TensorGroup& x, const TensorGroup& y, bool shares_draws) {
  // `pattern` for each tensor of a group.
  const auto each = [&](const char* pattern, const TensorGroup& group, std::string_view separator = ", ") {
    std::vector<std::string> parts;
    for (size_t i = 0; i < group.size(); ++i) {
      const at::IntArrayRef row = group[i].sizes().slice(1);
      parts.push_back(fmt::format(fmt::runtime(pattern), fmt::arg("index", i), fmt::arg("row", row),
                                  fmt::arg("name", argument_name(&group == &x ? "x" : "y", group, i)),
                                  fmt::arg("first", argument_name("x", x, 0)),
                                  fmt::arg("takes_column", python(row == at::IntArrayRef{1}))));
    }
    return fmt::format("{}", fmt::join(parts, separator));
  };
  return each(kInputCheck, x, "") + each(kTargetCheck, y, "") +
         fmt::format(fmt::runtime(kPublicMethods), fmt::arg("x_parameters", each("{name}: Tensor", x)),
                     fmt::arg("y_parameters", each("{name}: Tensor", y)),
                     fmt::arg("x_checked", each("self._input_{index}({name}, {first})", x)),
                     fmt::arg("y_checked", each("self._target_{index}({name}, {first})", y)),
                     fmt::arg("inputs", each("inputs[{index}]", x)), fmt::arg("shares_draws", python(shares_draws)),
                     fmt::arg("stacked", each("torch.stack([each[{index}] for each in draws])", y)),
                     fmt::arg("unflattened", each("draw[{index}].unflatten(0, [n, rows])", y)));
}

}  // namespace credence
