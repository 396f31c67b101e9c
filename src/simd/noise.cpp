#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/noise.cpp"
#include <hwy/foreach_target.h>

#include "simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {
namespace {

/// Threefry-2x32 or 2x64 with 20 rounds (Salmon, Moraes, Dror and Shaw, 2011): a keyed bijection of the counter (x, y).
/// It is one long chain, so several counters go side by side.
template <int kRound = 0, class V, size_t kCount, class Word>
HWY_INLINE void threefry(V (&x)[kCount], V (&y)[kCount], const std::array<Word, 3>& key) {
  constexpr std::array kRotations =
      sizeof(Word) == 4 ? std::array{13, 15, 26, 6, 17, 29, 16, 24} : std::array{16, 42, 12, 31, 16, 32, 24, 21};
  CREDENCE_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
    if constexpr (kRound % 4 == 0) {
      constexpr Word kInjection = kRound / 4;
      x[i] = hn::Add(x[i], hn::Set(hn::DFromV<V>(), key[kInjection % 3]));
      y[i] = hn::Add(y[i], hn::Set(hn::DFromV<V>(), key[(kInjection + 1) % 3] + kInjection));
    }
    if constexpr (kRound < 20) {
      x[i] = hn::Add(x[i], y[i]);
      y[i] = hn::Xor(hn::RotateLeft<kRotations[kRound % 8]>(y[i]), x[i]);
    }
  }
  if constexpr (kRound < 20) threefry<kRound + 1>(x, y, key);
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
  // Each step is one long chain, so it goes over several vectors, whose chains the processor overlaps.
  constexpr int64_t kRun = 16 * kLanes<T>;
  constexpr int kTogether = 4;
  HWY_ALIGN T first[kRun];
  HWY_ALIGN T second[kRun];
  for (int64_t start = 0; start < half; start += kRun) {
    const int64_t length = HWY_MIN(kRun, half - start);
    for (int64_t i = 0; i < length; i += kTogether * kLanes<T>) {
      hn::Vec<Tag<Word>> x[kTogether];
      hn::Vec<Tag<Word>> y[kTogether];
      CREDENCE_UNROLL
      for (int v = 0; v < kTogether; ++v) {
        x[v] = hn::Iota(words, static_cast<Word>(start + i + v * kLanes<T>));
        y[v] = hn::Set(words, static_cast<Word>(static_cast<uint64_t>(start) >> 32U));
      }
      threefry(x, y, key);
      const Vector<T> most = hn::Set(d, kUniform ? 1 - (hwy::Epsilon<T>() / 2) : 1);
      CREDENCE_UNROLL
      for (int v = 0; v < kTogether; ++v) {
        store(hn::Min(to_uniform<T>(x[v]), most), first + i + v * kLanes<T>);
        store(hn::Min(to_uniform<T>(y[v]), most), second + i + v * kLanes<T>);
      }
    }
    for (int64_t i = 0; i < length && !kUniform; i += kLanes<T>)
      store(hn::Sqrt(hn::Abs(hn::Mul(hn::Set(d, 2), log_of_normal(load(first + i))))), first + i);
    for (int64_t i = 0; i < length && !kUniform; i += kLanes<T>) {
      const Vector<T> radius = load(first + i);
      Vector<T> sine;
      Vector<T> cosine;
      hn::SinCos(d, hn::Mul(load(second + i), splat(radius, 2 * std::numbers::pi)), sine, cosine);
      store(hn::Mul(cosine, radius), first + i);
      store(hn::Mul(sine, radius), second + i);
    }
    std::copy_n(first, length, out + start);
    std::copy_n(second, HWY_MIN(length, count - half - start), out + half + start);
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
