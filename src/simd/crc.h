#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace credence::simd {

using CrcResidue = std::array<uint8_t, 64>;

/// Shortens the start of a message to 64 bytes with the same CRC-32 (zlib's), by carry-less products. Gives how many
/// bytes they stand for, which is none if the message is short or the processor has no such product.
size_t shorten_for_crc(const uint8_t* message, size_t size, CrcResidue& residue);

}  // namespace credence::simd
