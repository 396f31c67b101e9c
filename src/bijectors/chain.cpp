#include <ATen/ATen.h>
#include <credence/bijectors/chain.h>
#include <credence/core/error.h>
#include <credence/math/functions.h>

#include <algorithm>

#include "bijectors/parts.h"

namespace credence::bijectors {

namespace {

/// Follows a chain in one direction. A bijector of numbers counts every entry in its log-determinant, which is wrong
/// once an earlier part has made some entries depend on others, as on a simplex or above a diagonal.
class MeasureCheck {
 public:
  void see(const Bijector& part, const Tensor& x, const Tensor& y, bool is_forward) {
    const auto entries = [](const Tensor& t, int64_t rank) {
      return c10::multiply_integers(t.sizes().slice(t.dim() - rank));
    };
    if (part.input_rank() == 0 && part.name() != "Identity" && part.name() != "Shift" &&
        (!is_forward || !grower_.empty())) {
      counter_ = part.name();
    }
    if (entries(y, part.output_rank()) > entries(x, part.input_rank()) && (is_forward || !counter_.empty()))
      grower_ = part.name();
    require(grower_.empty() || counter_.empty(),
            "Chain: {} follows {}, whose output has entries that depend on the others, so there is no log-determinant. "
            "Apply it first, or through TransformDiagonal",
            counter_, grower_);
  }

 private:
  std::string grower_;
  std::string counter_;
};

}  // namespace

Chain::Chain(std::vector<Bijector> parts) : parts_(std::move(parts)) {
  require(!parts_.empty(), "Chain: parts is empty; it needs at least one bijector");
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
    const int64_t missing = std::max<int64_t>(part->input_rank() - output_rank_, 0);
    input_rank_ += missing;
    output_rank_ += missing + part->output_rank() - part->input_rank();
  }
}

std::string Chain::name() const { return parts::name("Chain", parts_); }

Tensor Chain::forward(const Tensor& x) const {
  Tensor y = x;
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) y = part->forward(y);
  return y;
}

Tensor Chain::inverse(const Tensor& y) const {
  Tensor x = y;
  for (const Bijector& part : parts_) x = part.inverse(x);
  return x;
}

Mapped Chain::forward_and_log_det(const Tensor& x) const {
  Mapped total{x, {}};
  MeasureCheck check;
  int64_t rank = input_rank_;
  for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
    const auto [value, own_log_det] = part->forward_and_log_det(total.value);
    check.see(*part, total.value, value, true);
    const Tensor log_det = math::sum_last(own_log_det, rank - part->input_rank());
    total = {value, total.log_det.defined() ? total.log_det + log_det : log_det};
    rank += part->output_rank() - part->input_rank();
  }
  return total;
}

Mapped Chain::inverse_and_log_det(const Tensor& y) const {
  Mapped total{y, {}};
  MeasureCheck check;
  int64_t rank = output_rank_;
  for (const Bijector& part : parts_) {
    const auto [value, own_log_det] = part.inverse_and_log_det(total.value);
    check.see(part, value, total.value, false);
    const Tensor log_det = math::sum_last(own_log_det, rank - part.output_rank());
    total = {value, total.log_det.defined() ? total.log_det + log_det : log_det};
    rank += part.input_rank() - part.output_rank();
  }
  return total;
}

std::vector<Tensor> Chain::parameters() const { return parts::parameters(parts_); }

bool Chain::is_pure() const { return std::ranges::all_of(parts_, &Bijector::is_pure); }

}  // namespace credence::bijectors
