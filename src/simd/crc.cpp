#include "simd/crc.h"

#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/crc.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr size_t kResidue = sizeof(CrcResidue);

// A message is a polynomial, of which only the remainder matters. The CRC's polynomial divides
// y^300 + y^155 + y^117 + y^89 + 1 for y = x, and so for y = x^64. A word of 8 bytes can therefore be dropped, if it is
// added to those 145, 183, 211 and 300 words later.
constexpr std::array<size_t, 4> kLags = {145 * size_t{8}, 183 * size_t{8}, 211 * size_t{8}, 300 * size_t{8}};

/// out = message + the dropped bytes at each lag before `dropped`, which may be `out`.
HWY_INLINE void add_dropped(uint8_t* out, const uint8_t* message, const uint8_t* dropped, size_t size) {
  const hn::CappedTag<uint8_t, 64> d;
  _Pragma("GCC unroll 2") for (size_t i = 0; i < size; i += hn::Lanes(d)) {
    const auto at = [&](size_t lag) HWY_ATTR { return hn::LoadU(d, dropped + i - kLags[lag]); };
    hn::StoreU(hn::Xor3(hn::Xor3(hn::LoadU(d, message + i), at(0), at(1)), at(2), at(3)), d, out + i);
  }
}

size_t shorten(const uint8_t* message, size_t size, CrcResidue& residue) {
  constexpr size_t kChunk = 12288;  // stays in the first-level cache
  if (size < 2 * kResidue) return 0;
  alignas(64) uint8_t window[kResidue + kChunk];
  uint8_t* const dropped = window + kResidue;
  std::memset(window, 0, kResidue);
  std::memset(dropped - kLags.back(), 0xFF, 4);  // the CRC inverts a message's first 32 bits
  const size_t end = (size - kResidue) / 64 * 64;
  for (size_t done = 0; done < end; done += kChunk) {
    const size_t count = HWY_MIN(kChunk, end - done);
    add_dropped(dropped, message + done, dropped, count);
    std::memmove(window, window + count, kResidue);
  }
  std::memset(dropped, 0, kResidue);
  add_dropped(residue.data(), message + end, dropped, kResidue);
  for (size_t i = 0; i < 4; ++i) residue[i] ^= 0xFFU;
  return end + kResidue;
}

}  // namespace credence::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace credence::simd {

HWY_EXPORT(shorten);

size_t shorten_for_crc(const uint8_t* message, size_t size, CrcResidue& residue) {
  return HWY_DYNAMIC_DISPATCH(shorten)(message, size, residue);
}

}  // namespace credence::simd
#endif
