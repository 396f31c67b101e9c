#include "tables/text.h"

#include <credence/core/error.h>
#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <string_view>

namespace credence::tables {
namespace {

// A grid keeps offsets in 32 bits.
constexpr size_t kMaxBytes = 2'000'000'000;

void require_size(const std::string& text) {
  require(text.size() <= kMaxBytes, "the text is longer than the limit of {} bytes", kMaxBytes);
}

/// zlib passes on a file that is not compressed as it is.
std::string read_bytes(const std::filesystem::path& path) {
  constexpr int kChunkBytes = 1 << 16;
  require(std::filesystem::exists(path), "there is no such file");
  require(!std::filesystem::is_directory(path), "it is a folder, not a file");
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  require(file != nullptr, "the file cannot be read; check its permissions");
  std::string bytes;
  std::string chunk(kChunkBytes, '\0');
  int error = Z_OK;
  for (int count = kChunkBytes; count == kChunkBytes && error == Z_OK;) {
    count = gzread(file.get(), chunk.data(), kChunkBytes);
    gzerror(file.get(), &error);
    bytes.append(chunk, 0, std::max(count, 0));
    require_size(bytes);
  }
  require(error != Z_ERRNO, "the file cannot be read; check its permissions");
  require(error == Z_OK, "the compressed data are cut short or damaged");
  return bytes;
}

struct Decoded {
  std::string text;  // UTF-8, up to the first byte that the encoding does not have
  bool is_whole;
};

/// No byte gives more than `growth` of them.
Decoded decode(std::string& bytes, const char* encoding, size_t growth) {
  std::string text(growth * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  require(std::bit_cast<intptr_t>(converter) != -1, "this system cannot read {}; save the file in UTF-8", encoding);
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  return {std::move(text), in_left == 0};
}

std::string as_utf8(std::string bytes) {
  const auto is_ascii = [](unsigned char byte) { return byte < 0x80; };
  if (std::ranges::all_of(bytes, is_ascii) || decode(bytes, "UTF-8", 1).is_whole) return bytes;
  const char* encoding = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff") ? "UTF-16" : "WINDOWS-1252";
  Decoded decoded = decode(bytes, encoding, 3);
  require(decoded.is_whole, "line {} is neither UTF-8 nor {} text; save the file as CSV in UTF-8",
          std::ranges::count(decoded.text, '\n') + 1, encoding);
  require_size(decoded.text);
  return std::move(decoded.text);
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  auto text = as_utf8(read_bytes(path));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (const auto zero = text.find('\0'); zero != text.npos) {
    refuse("line {} has a zero byte, as a workbook or UTF-16 without its mark does; save the file as CSV in UTF-8",
           std::ranges::count(std::string_view(text).substr(0, zero), '\n') + 1);
  }
  return text;
}

}  // namespace credence::tables
