#include <ATen/ATen.h>

#include "replay/record/rules.h"

// Layer and batch normalisation. Both standardise over some dimensions, and then scale and shift.
namespace credence::replay {
namespace {

Term mean_over(const Term& x, const Dims& dims) {
  double count = 1;
  for (const int64_t dim : dims) count *= static_cast<double>(x.view.sizes[dim]);
  return sum(x, dims) * (1 / count);
}

Term inverse_spread(const Operation& o, const Term& variance) { return 1 / map(simd::Map::kSqrt, variance + o["eps"]); }

/// Where a normalisation's statistics and weights lie among the input's dimensions.
class Normalization {
 public:
  explicit Normalization(const Operation& o) : o_(o), x_(o["input"]), is_batch_(!o.has("normalized_shape")) {
    const int64_t rank = x_.view.rank();
    const int64_t first = is_batch_ ? 0 : rank - std::ssize(o.argument("normalized_shape").toListRef());
    for (int64_t dim = 0; dim < rank; ++dim) {
      if (is_batch_ ? dim != 1 : dim >= first) standardised_.push_back(dim);
      if (is_batch_ ? dim != 1 : dim < first) sharing_weights_.push_back(dim);
    }
  }

  [[nodiscard]] Term forward() const {
    if (is_batch_ && !o_.argument("training").toBool()) {
      covered_if(o_.results[1].numel() + o_.results[2].numel() == 0);
      Term result = scaled((x_ - placed("running_mean")) * inverse_spread(o_, placed("running_var")));
      for (const size_t empty : {1, 2}) o_.tensors.reserve(o_.results[empty]);
      return result;
    }
    // ATen keeps the running statistics, so that they are the same to the bit with and without replay.
    covered_if(!o_.has("running_mean") && !o_.has("running_var"));
    const Term mean = mean_over(x_, standardised_);
    const Term centred = x_ - mean;
    const Term unit = inverse_spread(o_, mean_over(centred * centred, standardised_));
    Term result = scaled(centred * unit);
    o_.set_result(1, is_batch_ ? as_weight(mean) : mean);
    o_.set_result(2, is_batch_ ? as_weight(unit) : unit);
    return result;
  }

  [[nodiscard]] Term backward() const {
    const c10::List<bool> is_wanted = o_.argument("output_mask").toBoolList();
    covered_if(!is_batch_ || o_.argument("train").toBool());
    covered_if(std::count(is_wanted.begin(), is_wanted.end(), true) == std::ssize(o_.results));
    const Term unit = placed(is_batch_ ? "save_invstd" : "rstd");
    const Term z = (x_ - placed(is_batch_ ? "save_mean" : "mean")) * unit;
    const Term outer = o_["grad_out"];
    const Term inner = o_.has("weight") ? outer * placed("weight") : outer;
    const std::array gradients = {
        (inner - mean_over(inner, standardised_) - z * mean_over(inner * z, standardised_)) * unit,
        as_weight(sum(outer * z, sharing_weights_)), as_weight(sum(outer, sharing_weights_))};
    std::vector<Term> wanted;
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (is_wanted[i]) wanted.push_back(gradients[i]);
    }
    for (size_t i = 1; i < wanted.size(); ++i) o_.set_result(i, wanted[i]);
    return wanted.front();
  }

 private:
  /// An argument that broadcasts with the input.
  [[nodiscard]] Term placed(std::string_view name) const {
    Term term = o_[name];
    while (is_batch_ && term.view.rank() < x_.view.rank() - 1) term.view = term.view.unsqueeze(1);
    return term;
  }

  [[nodiscard]] Term as_weight(Term term) const {
    for (auto dim = sharing_weights_.rbegin(); dim != sharing_weights_.rend(); ++dim)
      term.view = term.view.drop(static_cast<int>(*dim));
    return term;
  }

  [[nodiscard]] Term scaled(Term z) const {
    if (o_.has("weight")) z = z * placed("weight");
    return o_.has("bias") ? z + placed("bias") : z;
  }

  const Operation& o_;
  Term x_;
  bool is_batch_;
  Dims standardised_;
  Dims sharing_weights_;
};

}  // namespace

Rules normalization_rules() {
  const Rule forward = [](const Operation& o) { return Normalization(o).forward(); };
  const Rule backward = [](const Operation& o) { return Normalization(o).backward(); };
  return {{"native_batch_norm", forward},
          {"native_batch_norm_backward", backward},
          {"native_layer_norm", forward},
          {"native_layer_norm_backward", backward}};
}

}  // namespace credence::replay
