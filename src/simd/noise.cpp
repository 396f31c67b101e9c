#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/noise.cpp"
#include <hwy/foreach_target.h>

#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// Threefry-2x32 or 2x64 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011): a keyed bijection of the counter (x, y).
template <int kRound = 0, class V, class Word>
HWY_INLINE void threefry(V& x, V& y, const std::array<Word, 3>& key) {
  constexpr std::array kRotations =
      sizeof(Word) == 4 ? std::array{13, 15, 26, 6, 17, 29, 16, 24} : std::array{16, 42, 12, 31, 16, 32, 24, 21};
  if constexpr (kRound % 4 == 0) {
    constexpr Word kInjection = kRound / 4;
    x = hn::Add(x, hn::Set(hn::DFromV<V>(), key[kInjection % 3]));
    y = hn::Add(y, hn::Set(hn::DFromV<V>(), key[(kInjection + 1) % 3] + kInjection));
  }
  if constexpr (kRound < 20) {
    x = hn::Add(x, y);
    y = hn::Xor(hn::RotateLeft<kRotations[kRound % 8]>(y), x);
    threefry<kRound + 1>(x, y, key);
  }
}

/// A uniform number in (0, 1] from all but one of a word's bits.
template <class T, class V>
HWY_INLINE Vector<T> to_uniform(V bits) {
  constexpr double kUnit = sizeof(T) == 4 ? 0x1p-31 : 0x1p-63;
  const Vector<T> whole = hn::ConvertTo(Tag<T>(), hn::BitCast(hn::RebindToSigned<Tag<T>>(), hn::ShiftRight<1>(bits)));
  return hn::MulAdd(whole, splat(whole, kUnit), splat(whole, kUnit / 2));
}

/// Counter i gives elements i and half + i, so the vector width does not matter. Normal pairs come from Box and
/// Muller's transform.
template <class T, bool kUniform>
void noise(T* out, int64_t count, uint64_t seed) {
  using Word = hwy::MakeUnsigned<T>;
  constexpr auto kParity = static_cast<Word>(0x1BD11BDAA9FC1A22 >> (64 - 8 * sizeof(T)));
  const auto low = static_cast<Word>(seed);
  const auto high = static_cast<Word>(seed >> 32U);
  const std::array<Word, 3> key = {low, high, static_cast<Word>(low ^ high ^ kParity)};
  const Tag<T> d;
  const Tag<Word> words;
  const int64_t half = (count + 1) / 2;
  for (int64_t i = 0; i < half; i += kLanes<T>) {
    auto x = hn::Iota(words, static_cast<Word>(i));
    auto y = hn::Set(words, static_cast<Word>(static_cast<uint64_t>(i) >> 32U));
    threefry(x, y, key);
    Vector<T> first = to_uniform<T>(x);
    Vector<T> second = to_uniform<T>(y);
    if constexpr (kUniform) {
      const Vector<T> below_one = hn::Set(d, 1 - (hwy::Epsilon<T>() / 2));
      first = hn::Min(first, below_one);
      second = hn::Min(second, below_one);
    } else {
      const Vector<T> radius = hn::Sqrt(hn::Abs(hn::Mul(hn::Set(d, 2), hn::Log(d, first))));
      hn::SinCos(d, hn::Mul(second, splat(radius, 2 * std::numbers::pi)), second, first);
      first = hn::Mul(first, radius);
      second = hn::Mul(second, radius);
    }
    store(first, out + i, true, HWY_MIN(kLanes<T>, half - i));
    store(second, out + half + i, true, HWY_MIN(kLanes<T>, count - half - i));
  }
}

}  // namespace

void run_noise(Type type, void* out, int64_t count, uint64_t seed, bool uniform) {
  if (type == Type::kFloat)
    return (uniform ? noise<float, true> : noise<float, false>)(static_cast<float*>(out), count, seed);
  (uniform ? noise<double, true> : noise<double, false>)(static_cast<double*>(out), count, seed);
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(run_noise);

void fill_normal(Type type, void* out, int64_t count, uint64_t seed) {
  HWY_DYNAMIC_DISPATCH(run_noise)(type, out, count, seed, false);
}

void fill_uniform(Type type, void* out, int64_t count, uint64_t seed) {
  HWY_DYNAMIC_DISPATCH(run_noise)(type, out, count, seed, true);
}

}  // namespace credence::simd
#endif
