#include "tables/text.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>
#include <iconv.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <string_view>

#include "tables/status.h"

namespace credence::tables {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
// Arrow's parser keeps offsets in 31 bits.
constexpr size_t kMaxBytes = 2'000'000'000;

void require_size(const std::string& text) {
  require(text.size() <= kMaxBytes, "the text is longer than the limit of {} bytes", kMaxBytes);
}

void append_chunk(std::string& text, std::string_view chunk) {
  text += chunk;
  require_size(text);
}

std::string read_bytes(const std::filesystem::path& path) {
  require(std::filesystem::exists(path), "there is no such file");
  require(!std::filesystem::is_directory(path), "it is a folder, not a file");
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  std::string chunk(kChunkBytes, '\0');
  while (file.read(chunk.data(), kChunkBytes).gcount() > 0) {
    append_chunk(bytes, std::string_view(chunk).substr(0, file.gcount()));
  }
  require(file.eof(), "the file cannot be read; check its permissions");
  return bytes;
}

std::string gunzip(std::string bytes) {
  const auto codec = value_of(arrow::util::Codec::Create(arrow::Compression::GZIP));
  const auto source = std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)));
  const auto stream = value_of(arrow::io::CompressedInputStream::Make(codec.get(), source));
  std::string text;
  while (true) {
    const auto chunk = value_of(stream->Read(kChunkBytes));
    if (chunk->size() == 0) return text;
    append_chunk(text, std::string_view(*chunk));
  }
}

std::string decode(std::string bytes, const char* encoding) {
  std::string text(3 * bytes.size(), '\0');  // no byte gives more than three
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  require(std::bit_cast<intptr_t>(converter) != -1, "this system cannot read {}; save the file in UTF-8", encoding);
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  require(in_left == 0, "line {} is neither UTF-8 nor {} text; save the file as CSV in UTF-8",
          std::ranges::count(text, '\n') + 1, encoding);
  require_size(text);
  return text;
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  auto text = read_bytes(path);
  if (text.starts_with("\x1f\x8b")) text = gunzip(std::move(text));
  arrow::util::InitializeUTF8();
  if (!arrow::util::ValidateUTF8(text)) {
    const bool is_utf16 = text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff");
    text = decode(std::move(text), is_utf16 ? "UTF-16" : "WINDOWS-1252");
  }
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (const auto zero = text.find('\0'); zero != text.npos) {
    refuse("line {} has a zero byte, as a workbook or UTF-16 without its mark does; save the file as CSV in UTF-8",
           std::ranges::count(std::string_view(text).substr(0, zero), '\n') + 1);
  }
  return text;
}

}  // namespace credence::tables
