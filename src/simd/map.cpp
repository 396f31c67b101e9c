#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/map.cpp"
#include <hwy/foreach_target.h>

#include "simd/special-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

constexpr int arity(Map op) { return op < Map::kAdd ? 1 : op < Map::kWhere ? 2 : 3; }

constexpr bool is_exp(Map op) { return op == Map::kExp || op == Map::kExpSub || op == Map::kExpMul; }

template <Map kOp, class V>
HWY_INLINE V exponent(V a, V b) {
  return kOp == Map::kExpSub ? hn::Sub(a, b) : kOp == Map::kExpMul ? hn::Mul(a, b) : a;
}

template <Map kOp, class V>
HWY_INLINE V apply(V a, [[maybe_unused]] V b, [[maybe_unused]] V c) {
  [[maybe_unused]] const V zero = splat(a, 0);
  [[maybe_unused]] const V one = splat(a, 1);
  if constexpr (kOp == Map::kAbs) return hn::Abs(a);
  if constexpr (kOp == Map::kSign) return hn::IfThenElseZero(hn::Gt(hn::Abs(a), zero), hn::CopySignToAbs(one, a));
  if constexpr (kOp == Map::kFloor) return hn::Floor(a);
  if constexpr (kOp == Map::kSqrt) return hn::Sqrt(a);
  if constexpr (is_exp(kOp)) return exp(exponent<kOp>(a, b));
  if constexpr (kOp == Map::kExpm1) return expm1(a);
  if constexpr (kOp == Map::kLog) return log(a);
  if constexpr (kOp == Map::kLog1p) return log1p(a);
  if constexpr (kOp == Map::kDecay) return decay(a);
  if constexpr (kOp == Map::kLog1pOfFraction) return log1p_of_fraction(a);
  if constexpr (kOp == Map::kTanh) return tanh(a);
  if constexpr (kOp == Map::kSin) return sin(a);
  if constexpr (kOp == Map::kCos) return cos(a);
  if constexpr (kOp == Map::kAtan) return atan(a);
  if constexpr (kOp == Map::kLgamma) return lgamma(a);
  if constexpr (kOp == Map::kDigamma) return digamma(a);
  if constexpr (kOp == Map::kErf) return erf(a);
  if constexpr (kOp == Map::kScaledErfc) return scaled_erfc(a);
  if constexpr (kOp == Map::kNormalQuantile) return normal_quantile(a);
  if constexpr (kOp == Map::kScaledBesselI0) return scaled_bessel<0>(a);
  if constexpr (kOp == Map::kScaledBesselI1) return scaled_bessel<1>(a);
  if constexpr (kOp == Map::kSigmoid) return sigmoid(a);
  if constexpr (kOp == Map::kAdd) return hn::Add(a, b);
  if constexpr (kOp == Map::kSub) return hn::Sub(a, b);
  if constexpr (kOp == Map::kMul) return hn::Mul(a, b);
  if constexpr (kOp == Map::kDiv) return hn::Div(a, b);
  if constexpr (kOp == Map::kMax) return maximum(a, b);
  if constexpr (kOp == Map::kMin) return minimum(a, b);
  if constexpr (kOp == Map::kLess) return hn::IfThenElseZero(hn::Lt(a, b), one);
  if constexpr (kOp == Map::kLessEqual) return hn::IfThenElseZero(hn::Le(a, b), one);
  if constexpr (kOp == Map::kEqual) return hn::IfThenElseZero(hn::Eq(a, b), one);
  if constexpr (kOp == Map::kNotEqual) return hn::IfThenZeroElse(hn::Eq(a, b), one);
  if constexpr (kOp == Map::kSigmoidOfDecay) return hn::Div(hn::IfThenElse(hn::Lt(a, zero), b, one), hn::Add(b, one));
  if constexpr (kOp == Map::kReluAdd) return hn::Add(at_least(a, 0), b);
  if constexpr (kOp == Map::kWhere) return hn::IfThenElse(hn::Eq(a, zero), c, b);
  if constexpr (kOp == Map::kPassAbove) return hn::IfThenZeroElse(hn::Le(b, c), a);
  if constexpr (kOp == Map::kMulAdd) return hn::MulAdd(a, b, c);
  if constexpr (kOp == Map::kMulSub) return hn::MulSub(a, b, c);
  if constexpr (kOp == Map::kNegMulAdd) return hn::NegMulAdd(a, b, c);
  if constexpr (kOp == Map::kMulMul) return hn::Mul(hn::Mul(a, b), c);
  if constexpr (kOp == Map::kSubMul) return hn::Mul(hn::Sub(a, b), c);
  if constexpr (kOp == Map::kAddAdd) return hn::Add(hn::Add(a, b), c);
}

/// One input of a map: absent, the same along a row, or contiguous along it.
template <class T, bool kPresent, bool kFixed>
class Input {
 public:
  HWY_INLINE Input(const Loop& loop, void* const* data, int operand)
      : row_(kPresent ? static_cast<const T*>(data[operand]) : nullptr), step_(loop.strides[operand].row) {}

  HWY_INLINE void start_row() {
    if constexpr (kFixed) value_ = hn::Set(Tag<T>(), *row_);
  }
  HWY_INLINE void end_row() {
    if constexpr (kPresent) row_ += step_;
  }
  template <class Place>
  [[nodiscard]] HWY_INLINE Vector<T> at(const Place& place) const {
    return kFixed || !kPresent ? value_ : place.read(row_);
  }

 private:
  Vector<T> value_ = hn::Zero(Tag<T>());
  const T* row_;
  int64_t step_;
};

/// Vectors in one turn of the loop. The compiler interleaves their chains, unless they branch.
constexpr int unrolling(Map op) {
  const bool is_special =
      (op >= Map::kSin && op <= Map::kDigamma) || (op >= Map::kNormalQuantile && op < Map::kSigmoid);
  return op == Map::kLog || op == Map::kLog1p || is_special ? 1 : 4;
}

template <class T, Map kOp, unsigned kFixed>
void map(const Loop& loop, void* const* data, bool /*accumulate*/) {
  constexpr int64_t kStep = kLanes<T>;
  constexpr int kVectors = unrolling(kOp);
  Input<T, true, (kFixed & 1U) != 0> a(loop, data, 1);
  Input<T, arity(kOp) >= 2, (kFixed & 2U) != 0> b(loop, data, 2);
  Input<T, arity(kOp) >= 3, (kFixed & 4U) != 0> c(loop, data, 3);
  T* out = static_cast<T*>(data[0]);
  const int64_t out_step = loop.strides[0].row;
  const Rest<T> rest(loop.cols);
  const int64_t whole = loop.cols - rest.count();
  const int64_t unrolled = kVectors == 1 ? 0 : whole & -(kVectors * kStep);
  const auto result = [&](const auto& at) HWY_ATTR
      __attribute__((always_inline)) { return apply<kOp>(a.at(at), b.at(at), c.at(at)); };
  [[maybe_unused]] bool is_moderate = true;  // until one exponent is not, so that the branch is foreseen
  for (int64_t rows = loop.rows; rows > 0; --rows) {
    a.start_row(), b.start_row(), c.start_row();
    const Vector<T> last = rest.count() != 0 ? result(rest) : hn::Zero(Tag<T>());  // before an input is overwritten
    int64_t col = 0;
    if constexpr (is_exp(kOp)) {
      for (; is_moderate && col < unrolled; col += kVectors * kStep) {
        Vector<T> values[kVectors];
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v)
          values[v] = exponent<kOp>(a.at(Whole<T>{col + v * kStep}), b.at(Whole<T>{col + v * kStep}));
        is_moderate = are_moderate(values);
        if (!is_moderate) break;
        CREDENCE_UNROLL
        for (Vector<T>& value : values) value = exp_of_moderate(value);
        CREDENCE_UNROLL
        for (int v = 0; v < kVectors; ++v) store(values[v], out + col + v * kStep);
      }
    }
    for (; col < unrolled; col += kVectors * kStep) {
      Vector<T> values[kVectors];
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) values[v] = result(Whole<T>{col + v * kStep});
      CREDENCE_UNROLL
      for (int v = 0; v < kVectors; ++v) store(values[v], out + col + v * kStep);
    }
    for (; col < whole; col += kStep) store(result(Whole<T>{col}), out + col);
    if (rest.count() != 0) rest.write(last, out);
    a.end_row(), b.end_row(), c.end_row();
    out += out_step;
  }
}

/// The same operation on single values. Masked loads and stores would wait for each other in a chain of these.
template <class T, Map kOp>
void map_scalar(const Loop& /*loop*/, void* const* data, bool /*accumulate*/) {
  Vector<T> inputs[3];
  CREDENCE_UNROLL
  for (int i = 0; i < 3; ++i) inputs[i] = hn::Set(Tag<T>(), *static_cast<const T*>(data[i < arity(kOp) ? i + 1 : 1]));
  *static_cast<T*>(data[0]) = hn::GetLane(apply<kOp>(inputs[0], inputs[1], inputs[2]));
}

template <class T, Map kOp = Map::kAbs, unsigned kFixed = 0>
Kernel find(Map op, unsigned fixed) {
  if constexpr (kFixed == 0 && kOp != Map::kAddAdd) {
    if (op != kOp) return find<T, static_cast<Map>(static_cast<int>(kOp) + 1)>(op, fixed);
  }
  if constexpr (kFixed + 1 == 1U << arity(kOp)) {
    return &map_scalar<T, kOp>;
  } else {
    return fixed == kFixed ? &map<T, kOp, kFixed> : find<T, kOp, kFixed + 1>(op, fixed);
  }
}

}  // namespace

Kernel find_map(Type type, Map op, unsigned fixed) {
  return type == Type::kFloat ? find<float>(op, fixed) : find<double>(op, fixed);
}

int64_t count_lanes(Type type) { return type == Type::kFloat ? kLanes<float> : kLanes<double>; }

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(find_map);
HWY_EXPORT(count_lanes);

Kernel map_kernel(Type type, Map op, unsigned fixed) { return HWY_DYNAMIC_DISPATCH(find_map)(type, op, fixed); }

int64_t lanes(Type type) { return HWY_DYNAMIC_DISPATCH(count_lanes)(type); }

}  // namespace credence::simd
#endif
