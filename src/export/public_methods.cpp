#include "export/public_methods.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace credence::script {
namespace {

constexpr const char* kInputCheck = R"(
def _input_{index}(self, x: Tensor, first: Tensor) -> Tensor:
    if x.dim() == 1 and {takes_column}:
        x = x.unsqueeze(1)
    row: List[int] = {row}
    assert {has_row}, "{name} has shape {{}}; each row must have shape {{}}".format(x.shape, row)
    assert {index} == 0 or x.size(0) == first.size(0), "{name} has {{}} rows; it must have {{}}".format(x.size(0), first.size(0))
    taken = x.to({dtype})
    if {is_whole}:
        assert torch.equal(taken.to(x.dtype), x), "{name} must hold integers that fit the dtype of the exported example"
    return taken
)";

constexpr const char* kTargetCheck = R"(
def _target_{index}(self, y: Tensor, first: Tensor) -> Tensor:
    row: List[int] = {row}
    shape = [first.size(0)] + row
    fits = y.shape == shape or y.shape + [1] == shape or y.shape == shape + [1]
    assert fits, "{name} has shape {{}}; it must have shape {{}}".format(y.shape, shape)
    return y.reshape(shape).to({dtype})
)";

// A list of small results, to be joined at the end, would keep the heap between them from being used again.
constexpr const char* kInBatches = R"(
def {traced}_in_batches(self, inputs: List[Tensor], size: int):
    rows = inputs[0].size(0)
    if rows <= size:
        whole = self.{traced}({inputs})
        return {wholes}
    results: List[Tensor] = []
    for start in range(0, rows, size):
        batch = self.{traced}({slices})
        parts = [{parts}]
        if start == 0:
            results = [each.new_empty([rows] + each.shape[1:]) for each in parts]
        for result, part in zip(results, parts):
            result[start:start + size].copy_(part)
    return {results}
)";

constexpr const char* kPublicMethods = R"(
def forward(self, {x_parameters}):
    return self._moments_in_batches([{x_checked}], self.batch_size)

def log_prob(self, {x_parameters}, {y_parameters}) -> Tensor:
    return self._log_prob_in_batches([{x_checked}, {y_checked}], self.batch_size)

def sample(self, {x_parameters}, n: int):
    inputs = [{x_checked}]
    assert n > 0, "n is {{}}; it must be positive".format(n)
    if {shares_draws}:
        draws = [self._draw({inputs}) for _ in range(n)]
        return {stacked}
    rows = inputs[0].size(0)
    inputs = [each.expand([n] + each.shape).flatten(0, 1) for each in inputs]
    draw = self._draw_in_batches(inputs, self.batch_size * self.samples)
    return {unflattened}
)";

constexpr const char* kProbs = R"(
def probs(self, {x_parameters}):
    return self._probs_in_batches([{x_checked}], self.batch_size)
)";

const char* python(bool flag) { return flag ? "True" : "False"; }

std::string argument_name(std::string_view letter, const TensorGroup& group, size_t index) {
  return group.size() == 1 ? std::string(letter) : fmt::format("{}{}", letter, index);
}

/// `pattern` for each index, with commas between: one value, or a tuple of several.
std::string for_indices(const char* pattern, size_t count) {
  std::vector<std::string> parts;
  parts.reserve(count);
  for (size_t i = 0; i < count; ++i) parts.push_back(fmt::format(fmt::runtime(pattern), i));
  return fmt::format("{}", fmt::join(parts, ", "));
}

/// Lists are slow in TorchScript, so the sizes are compared one by one.
std::string row_condition(at::IntArrayRef row) {
  std::string condition = fmt::format("x.dim() == {}", row.size() + 1);
  for (size_t i = 0; i < row.size(); ++i) condition += fmt::format(" and x.size({}) == {}", i + 1, row[i]);
  return condition;
}

std::string in_batches(const char* traced, size_t inputs, size_t results) {
  return fmt::format(
      fmt::runtime(kInBatches), fmt::arg("traced", traced), fmt::arg("inputs", for_indices("inputs[{}]", inputs)),
      fmt::arg("wholes", for_indices("whole[{}]", results)),
      fmt::arg("slices", for_indices("inputs[{}][start:start + size]", inputs)),
      fmt::arg("parts", for_indices("batch[{}]", results)), fmt::arg("results", for_indices("results[{}]", results)));
}

/// `pattern` for each tensor of the signature's x or y.
std::string for_tensors(const Signature& signature, at::ScalarType dtype, const char* pattern, const TensorGroup& group,
                        std::string_view separator) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < group.size(); ++i) {
    const at::IntArrayRef row = group[i].sizes().slice(1);
    const at::ScalarType own = group[i].scalar_type();
    parts.push_back(
        fmt::format(fmt::runtime(pattern), fmt::arg("index", i), fmt::arg("row", row),
                    fmt::arg("name", argument_name(&group == &signature.x ? "x" : "y", group, i)),
                    fmt::arg("first", argument_name("x", signature.x, 0)), fmt::arg("has_row", row_condition(row)),
                    fmt::arg("is_whole", python(!at::isFloatingType(own))),
                    fmt::arg("takes_column", python(row == at::IntArrayRef{1})),
                    fmt::arg("dtype", own == dtype ? "self.like.dtype" : std::to_string(static_cast<int>(own)))));
  }
  return fmt::format("{}", fmt::join(parts, separator));
}

}  // namespace

std::string argument_checks(const Signature& signature, at::ScalarType dtype) {
  return for_tensors(signature, dtype, kInputCheck, signature.x, "") +
         for_tensors(signature, dtype, kTargetCheck, signature.y, "");
}

std::string public_methods(const Signature& signature, at::ScalarType dtype) {
  const TensorGroup& x = signature.x;
  const TensorGroup& y = signature.y;
  const auto each = [&](const char* pattern, const TensorGroup& group) {
    return for_tensors(signature, dtype, pattern, group, ", ");
  };
  std::string source = argument_checks(signature, dtype) + in_batches("_moments", x.size(), 2 * y.size()) +
                       in_batches("_log_prob", x.size() + y.size(), 1) + in_batches("_draw", x.size(), y.size());
  std::string methods = kPublicMethods;
  if (signature.classifiers > 0) {
    source += in_batches("_probs", x.size(), signature.classifiers);
    methods += kProbs;
  }
  const char* unflattened = y.size() == 1 ? "draw.unflatten(0, [n, rows])" : "draw[{}].unflatten(0, [n, rows])";
  return source + fmt::format(fmt::runtime(methods), fmt::arg("x_parameters", each("{name}: Tensor", x)),
                              fmt::arg("y_parameters", each("{name}: Tensor", y)),
                              fmt::arg("x_checked", each("self._input_{index}({name}, {first})", x)),
                              fmt::arg("y_checked", each("self._target_{index}({name}, {first})", y)),
                              fmt::arg("inputs", for_indices("inputs[{}]", x.size())),
                              fmt::arg("shares_draws", python(signature.shares_draws)),
                              fmt::arg("stacked", for_indices("torch.stack([each[{}] for each in draws])", y.size())),
                              fmt::arg("unflattened", for_indices(unflattened, y.size())));
}

}  // namespace credence::script
