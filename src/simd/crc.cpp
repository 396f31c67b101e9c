#include "simd/crc.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/crc.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace credence::simd::HWY_NAMESPACE {

#if (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) || (HWY_ARCH_ARM_A64 && HWY_TARGET <= HWY_NEON)
namespace hn = hwy::HWY_NAMESPACE;

/// x^power modulo the CRC's polynomial, with x^0 in bit 32.
constexpr uint64_t power_of_x(int power) {
  uint32_t bits = 0x80000000;
  for (; power > 0; --power) bits = (bits >> 1U) ^ ((bits & 1U) != 0 ? 0xEDB88320 : 0);
  return uint64_t{bits} << 1U;
}

// A message is a polynomial, of which only the remainder matters. So each 16 bytes can be multiplied by x^512, in a
// form that fits, and added to those 64 bytes later.
size_t shorten(const uint8_t* message, size_t size, CrcResidue& residue) {
  constexpr size_t kBlock = sizeof(CrcResidue);
  constexpr uint64_t kForLower = power_of_x(512 + 32);
  constexpr uint64_t kForUpper = power_of_x(512 - 32);
  if (size < 2 * kBlock) return 0;
  const hn::Full128<uint64_t> words;
  const hn::Full128<uint8_t> bytes;
  const auto factors = hn::Dup128VecFromValues(words, kForLower, kForUpper);
  const auto start = hn::Dup128VecFromValues(words, 0xFFFFFFFF, 0);  // the CRC inverts a message's first 32 bits
  const auto at = [&](size_t position) HWY_ATTR { return hn::BitCast(words, hn::LoadU(bytes, message + position)); };
  hn::Vec<decltype(words)> parts[4] = {hn::Xor(at(0), start), at(16), at(32), at(48)};
  size_t done = kBlock;
  while (done + kBlock <= size) {
    _Pragma("GCC unroll 4") for (auto& part : parts) {
      part = hn::Xor3(hn::CLMulLower(part, factors), hn::CLMulUpper(part, factors), at(done));
      done += 16;
    }
  }
  parts[0] = hn::Xor(parts[0], start);
  for (size_t i = 0; i < 4; ++i) hn::StoreU(hn::BitCast(bytes, parts[i]), bytes, residue.data() + 16 * i);
  return done;
}
#else
size_t shorten(const uint8_t* /*message*/, size_t /*size*/, CrcResidue& /*residue*/) { return 0; }
#endif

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
