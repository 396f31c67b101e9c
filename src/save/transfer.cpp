#include "save/transfer.h"

#include <ATen/Parallel.h>
#include <credence/core/error.h>
#include <zlib.h>

#include <atomic>

#include "core/replace_file.h"
#include "simd/crc.h"

namespace credence::saving {
namespace {

constexpr int64_t kPieceBytes = 1 << 18;

/// Calls pread() or pwrite() until all is done.
template <class Call>
void transfer(Call call, int file, const Stretch& piece) {
  for (int64_t done = 0; done < piece.size;) {
    const ssize_t count = call(file, static_cast<char*>(piece.data) + done, piece.size - done, piece.position + done);
    check_call(count >= 0 || errno == EINTR);
    require(count != 0, "it is truncated");
    done += std::max<ssize_t>(count, 0);
  }
}

std::vector<Crc> in_pieces(std::span<const Stretch> stretches, const std::function<void(const Stretch&)>& move) {
  std::vector<Stretch> pieces;
  int64_t total = 0;
  for (const auto& [data, size, position] : stretches) {
    for (int64_t done = 0; done < size; done += kPieceBytes)
      pieces.push_back({static_cast<char*>(data) + done, std::min(kPieceBytes, size - done), position + done});
    total += size;
  }
  std::vector<Crc> parts(pieces.size());
  std::atomic<size_t> next = 0;  // so that the file is gone through in order
  at::parallel_for(0, 1 + (total / kPieceBytes), 2, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (size_t i = next++; i < pieces.size(); i = next++) {
      move(pieces[i]);
      parts[i] = Crc::of(pieces[i].data, pieces[i].size);
    }
  });
  std::vector<Crc> sums;
  for (auto part = parts.begin(); const Stretch& stretch : stretches) {
    for (Crc& sum = sums.emplace_back(); sum.size < stretch.size;) sum.append(*part++);
  }
  return sums;
}

}  // namespace

Crc Crc::of(const void* data, int64_t size) {
  const auto* bytes = static_cast<const Bytef*>(data);
  simd::CrcResidue residue;
  const size_t done = simd::shorten_for_crc(bytes, size, residue);
  return {static_cast<uint32_t>(
              crc32_z(done == 0 ? 0 : crc32_z(0, residue.data(), residue.size()), bytes + done, size - done)),
          size};
}

void Crc::append(const Crc& other) {
  value = static_cast<uint32_t>(crc32_combine(value, other.value, other.size));
  size += other.size;
}

std::vector<Crc> read_stretches(int file, std::span<const Stretch> stretches) {
  return in_pieces(stretches, [file](const Stretch& piece) { transfer(::pread, file, piece); });
}

std::vector<Crc> write_stretches(int file, std::span<const Stretch> stretches) {
  return in_pieces(stretches, [file](const Stretch& piece) {
    transfer(::pwrite, file, piece);
#ifdef __linux__
    // The disk can start on what is written, so that less is left for the wait at the end.
    constexpr int64_t kBurst = 8 * kPieceBytes;
    const int64_t bursts = (piece.position + piece.size) / kBurst;
    if (bursts > piece.position / kBurst) sync_file_range(file, (bursts - 1) * kBurst, kBurst, SYNC_FILE_RANGE_WRITE);
#endif
  });
}

}  // namespace credence::saving
