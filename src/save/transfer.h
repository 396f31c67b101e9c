#pragma once

#include <cstdint>
#include <span>
#include <vector>

// Bytes to and from a file. Threads share the work, and sum each piece while it is in the cache.
namespace credence::saving {

/// zlib's CRC-32 of some bytes, and their number.
struct Crc {
  uint32_t value = 0;
  int64_t size = 0;

  static Crc of(const void* data, int64_t size);
  /// Makes it that of these bytes followed by the other's.
  void append(const Crc& other);
};

/// Memory, and its place in a file.
struct Stretch {
  void* data;
  int64_t size;
  int64_t position;
};

// Both give the CRC of each stretch. A file that ends too soon is refused.
std::vector<Crc> read_stretches(int file, std::span<const Stretch> stretches);
std::vector<Crc> write_stretches(int file, std::span<const Stretch> stretches);

}  // namespace credence::saving
