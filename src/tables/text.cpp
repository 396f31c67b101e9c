#include "tables/text.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/memory.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>

#include <fstream>
#include <ranges>
#include <string_view>

#include "tables/status.h"

namespace credence::tables {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;
// Arrow's parser keeps offsets in 31 bits.
constexpr size_t kMaxBytes = 2'000'000'000;

void append_chunk(std::string& text, std::string_view chunk) {
  text += chunk;
  require(text.size() <= kMaxBytes, "the text is longer than the limit of {} bytes", kMaxBytes);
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

// UTF-16 without a byte-order mark can be valid UTF-8, but it is full of zero bytes.
bool is_utf8(std::string_view text) { return text.find('\0') == text.npos && arrow::util::ValidateUTF8(text); }

void require_utf8(std::string_view text) {
  arrow::util::InitializeUTF8();
  if (is_utf8(text)) return;
  int64_t number = 1;
  for (const auto line : std::views::split(text, '\n')) {
    require(is_utf8({line.begin(), line.end()}), "line {} is not UTF-8 text; save the file as CSV in UTF-8", number++);
  }
}

}  // namespace

std::string read_text(const std::filesystem::path& path) {
  auto text = read_bytes(path);
  if (text.starts_with("\x1f\x8b")) text = gunzip(std::move(text));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  require_utf8(text);
  return text;
}

}  // namespace credence::tables
