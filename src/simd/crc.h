#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace credence::simd {

using CrcResidue = std::array<uint8_t, 2432>;

/// Shortens the start of a message to a residue with the same CRC-32 (zlib's). Gives how many bytes that stands for,
/// which is none if the message is short.
size_t shorten_for_crc(const uint8_t* message, size_t size, CrcResidue& residue);

}  // namespace credence::simd
