#include "flows/fixed_noise.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/operand.h>

#include <random>

namespace credence::flows {

Tensor FixedNoise::draw(Kind kind, const Tensor& like) {
  require(kind != Kind::kOther && like.dim() > batch_rank_,
          "NormalizingFlow: its moments need fixed draws, but its base's are not made from normal or uniform noise");
  const at::IntArrayRef rest = like.sizes().slice(1 + batch_rank_);
  const int64_t columns = c10::multiply_integers(rest);
  // Each column has the midpoints of equally likely intervals, in an order of its own.
  const auto values = std::make_shared<std::vector<double>>(count_ * columns);
  std::mt19937_64 engine(calls_++);
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t i = 0; i < count_; ++i) {
      double& slot = (*values)[(i * columns) + column];
      slot = (static_cast<double>(i) + 0.5) / static_cast<double>(count_);
      std::swap(slot, (*values)[((engine() % (i + 1)) * columns) + column]);
    }
  }
  Shape shape(1 + batch_rank_, 1);
  shape.front() = like.sizes().front();
  // A trace would miss the values in at::tensor(), which fills its result through a pointer.
  const Tensor uniform = at::from_blob(
      values->data() + (start_ * columns), concatenate(shape, rest), [values](void*) {}, at::dtype(at::kDouble));
  return (kind == Kind::kNormal ? at::special_ndtri(uniform) : uniform).type_as(like).expand_as(like);
}

}  // namespace credence::flows
