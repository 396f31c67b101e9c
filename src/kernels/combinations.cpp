#include <credence/kernels/combinations.h>
#include <credence/math/clustering.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "kernels/pieces.h"

namespace credence::kernels {
namespace {

/// a and b, or the parts of either that is just a `Same` of them.
template <class Same>
Kernels flattened(const Shared<Kernel>& a, const Shared<Kernel>& b) {
  Kernels all;
  for (const auto& kernel : {a, b}) {
    const auto* same = dynamic_cast<const Same*>(kernel.get());
    if (same != nullptr && same->active_dims().empty()) {
      all.insert(all.end(), same->parts().begin(), same->parts().end());
    } else {
      all.push_back(kernel);
    }
  }
  return all;
}

template <class Term>
Tensor sum_over(size_t count, const Term& term) {
  Tensor total = term(0);
  for (size_t i = 1; i < count; ++i) total = total + term(i);
  return total;
}

}  // namespace

void Composite::adopt_parts(const char* owner, Kernels& given) {
  require(!given.empty(), "{}: there are no kernels; it needs at least one", owner);
  for (int64_t i = 0; auto& part : given) {
    require(part != nullptr, "{}: kernel {} is null", owner, i);
    part = adopt<Kernel>(std::to_string(i++), part);
  }
}

bool Composite::has_values() const { return is_built() && std::ranges::all_of(parts(), &Kernel::has_values); }

int64_t Composite::noise_count(int64_t columns) const {
  int64_t total = 0;
  for (const auto& part : parts()) total += part->noise_width(columns);
  return total;
}

std::vector<Tensor> Composite::features_of_parts(const Tensor& x, const Tensor& noise) const {
  std::vector<Tensor> all;
  for (int64_t first = 0; const auto& part : parts()) {
    const int64_t width = part->noise_width(x.sizes().back());
    all.push_back(part->features(x, noise.narrow(-1, first, width)));
    first += width;
  }
  return all;
}

void Composite::initialize_from_targets(const Tensor& rows, const Tensor& targets) {
  for (const auto& part : parts()) part->start_from_targets(rows, targets);
}

Tensor Composite::rounded(const Tensor& points) const {
  Tensor valid = points;
  for (const auto& part : parts()) valid = part->nearest_valid(valid);
  return valid;
}

Tensor Combination::combine(const std::vector<Tensor>& values) const {
  Tensor result = values.front();
  for (const Tensor& value : values | std::views::drop(1)) result = is_product_ ? result * value : result + value;
  return result;
}

Tensor Combination::covariances(const Tensor& a, const Tensor& b) const {
  std::vector<Tensor> matrices;
  for (const auto& part : parts()) matrices.push_back(part->matrix(a, b));
  return combine(matrices);
}

Tensor Combination::variances(const Tensor& x) const {
  std::vector<Tensor> diagonals;
  for (const auto& part : parts()) diagonals.push_back(part->diagonal(x));
  return combine(diagonals);
}

Tensor Combination::random_features(const Tensor& x, const Tensor& noise) const {
  return combine(features_of_parts(x, noise));
}

void Combination::initialize(const Tensor& rows, double function_variance) {
  const auto& first = parts().front();
  const double root = std::pow(function_variance, 1 / static_cast<double>(std::ranges::count(parts(), first)));
  for (const auto& part : parts()) {
    const double factor = part == first ? root : 1;
    part->build(rows, is_product_ ? factor : function_variance / static_cast<double>(parts().size()));
  }
}

SumImpl::SumImpl(CombinationOptions given) : BuiltIn(std::move(given), /*is_product=*/false) { SumImpl::reset(); }

void SumImpl::reset() { adopt_parts("kernels::Sum", options.kernels()); }

ProductImpl::ProductImpl(CombinationOptions given) : BuiltIn(std::move(given), /*is_product=*/true) {
  ProductImpl::reset();
}

void ProductImpl::reset() { adopt_parts("kernels::Product", options.kernels()); }

Sum operator+(const Shared<Kernel>& a, const Shared<Kernel>& b) { return Sum(flattened<SumImpl>(a, b)); }

Product operator*(const Shared<Kernel>& a, const Shared<Kernel>& b) { return Product(flattened<ProductImpl>(a, b)); }

ActiveDimsImpl::ActiveDimsImpl(const Shared<Kernel>& kernel, std::vector<int64_t> columns)
    : BuiltIn(CombinationOptions(Kernels{kernel}).active_dims(std::move(columns)), /*is_product=*/false) {
  require(!active_dims().empty(), "ActiveDims: there are no columns; it needs at least one");
  ActiveDimsImpl::reset();
}

void ActiveDimsImpl::reset() { adopt_parts("ActiveDims", options.kernels()); }

ChangePointsImpl::ChangePointsImpl(ChangePointsOptions given) : options(std::move(given)) {
  const size_t count = options.kernels().size();
  require(count >= 2, "ChangePoints: there are {} kernels; it needs at least two", count);
  require(options.locations().empty() || options.locations().size() == count - 1,
          "ChangePoints: locations is {}; for {} kernels there must be {}", options.locations(), count, count - 1);
  require(options.steepness().size() <= 1 || options.steepness().size() == count - 1,
          "ChangePoints: steepness is {}; it needs one for each of the {} locations, or one for all",
          options.steepness(), count - 1);
  check_positive("ChangePoints", "a steepness", options.steepness());
  ChangePointsImpl::reset();
}

void ChangePointsImpl::reset() {
  adopt_parts("ChangePoints", options.kernels());
  locations = declare("locations");
  steepness = declare("steepness", bijectors::Exp());
}

void ChangePointsImpl::check_columns(int64_t columns) const {
  require(options.switch_dim() >= -columns && options.switch_dim() < columns,
          "ChangePoints: switch_dim is {}; it must be one of the {} columns", options.switch_dim(), columns);
}

void ChangePointsImpl::initialize(const Tensor& rows, double function_variance) {
  check_columns(rows.size(1));
  for (const auto& part : parts()) part->build(rows, function_variance);
  if (is_built()) return;
  const int64_t count = std::ssize(parts());
  const Tensor along = rows.narrow(1, options.switch_dim(), 1);
  start(locations, options.locations(), along.flatten().quantile(at::arange(1, count, rows.options()) / count));
  // A change takes up about half of a region: sharp enough to tell them apart, and soft enough to be moved.
  start(steepness, options.steepness(), (2 * count / math::column_spread(along)).expand({count - 1}));
}

std::vector<Tensor> ChangePointsImpl::weights(const Tensor& x) const {
  const int64_t changes = std::ssize(parts()) - 1;
  const Tensor places = changes == 1 ? locations.value() : std::get<0>(locations.value().sort());
  const Tensor passed = (steepness.value() * (x.narrow(-1, options.switch_dim(), 1) - places)).sigmoid();
  std::vector<Tensor> all = {1 - passed.narrow(-1, 0, 1)};
  for (int64_t i = 1; i < changes; ++i) all.push_back(passed.narrow(-1, i - 1, 1) * (1 - passed.narrow(-1, i, 1)));
  all.push_back(passed.narrow(-1, changes - 1, 1));
  return all;
}

Tensor ChangePointsImpl::covariances(const Tensor& a, const Tensor& b) const {
  const std::vector<Tensor> left = weights(a);
  const std::vector<Tensor> right = a.is_same(b) ? left : weights(b);
  return sum_over(parts().size(), [&](size_t i) { return left[i] * right[i].mT() * parts()[i]->matrix(a, b); });
}

Tensor ChangePointsImpl::variances(const Tensor& x) const {
  const std::vector<Tensor> weight = weights(x);
  return sum_over(parts().size(), [&](size_t i) { return weight[i].squeeze(-1).square() * parts()[i]->diagonal(x); });
}

Tensor ChangePointsImpl::random_features(const Tensor& x, const Tensor& noise) const {
  const std::vector<Tensor> weight = weights(x);
  const std::vector<Tensor> own = features_of_parts(x, noise);
  return sum_over(parts().size(), [&](size_t i) { return weight[i] * own[i]; });
}

}  // namespace credence::kernels
