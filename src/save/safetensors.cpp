#include "save/safetensors.h"

#include <ATen/ATen.h>
#include <c10/util/safe_numerics.h>
#include <credence/core/error.h>

#include <algorithm>
#include <bit>
#include <charconv>

#include "core/huge_pages.h"
#include "core/replace_file.h"
#include "save/json.h"
#include "save/transfer.h"

// The layout: the header's length in 8 bytes, the header as JSON, then the tensors' bytes without gaps.
namespace credence::saving {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr uint64_t kMostHeaderBytes = 16 << 20;
constexpr size_t kMostDimensions = 64;
constexpr const char* kMetadataKey = "__metadata__";
constexpr const char* kVersionKey = "credence.format";
constexpr const char* kChecksumKey = "credence.crc32";

using DtypeCode = std::pair<std::string_view, at::ScalarType>;
constexpr auto kDtypeCodes = std::to_array<DtypeCode>({{"F64", at::kDouble},
                                                       {"F32", at::kFloat},
                                                       {"F16", at::kHalf},
                                                       {"BF16", at::kBFloat16},
                                                       {"C64", at::kComplexFloat},
                                                       {"I64", at::kLong},
                                                       {"I32", at::kInt},
                                                       {"I16", at::kShort},
                                                       {"I8", at::kChar},
                                                       {"U8", at::kByte},
                                                       {"BOOL", at::kBool}});

std::string_view dtype_code(const std::string& name, const Tensor& tensor) {
  const auto* found = std::ranges::find(kDtypeCodes, tensor.scalar_type(), &DtypeCode::second);
  require(found != kDtypeCodes.end(), "the tensor {} has dtype {}, which safetensors cannot hold", name,
          c10::toString(tensor.scalar_type()));
  return found->first;
}

/// Tensors in the order in which they lie in a file.
using Layout = std::vector<std::pair<std::string, Tensor>>;

/// Reads or writes the tensors, and gives the checksum. That is of the contents and not the layout, so that it
/// survives being rewritten by another program.
std::string transfer_tensors(decltype(read_stretches)* transfer, int file, int64_t position, const Layout& layout,
                             const Archive& archive) {
  std::vector<Stretch> stretches;
  for (const auto& [name, tensor] : layout) {
    stretches.push_back({const_cast<void*>(tensor.const_data_ptr()), static_cast<int64_t>(tensor.nbytes()), position});
    position += stretches.back().size;
  }
  std::map<std::string_view, Crc> sums;
  for (auto entry = layout.begin(); const Crc& sum : transfer(file, stretches)) sums[(entry++)->first] = sum;
  Crc crc;
  const auto add_text = [&](const std::string& text) { crc.append(Crc::of(text.data(), std::ssize(text))); };
  for (const auto& [key, value] : archive.metadata) add_text(fmt::format("{}\n{}\n", key, value));
  for (const auto& [name, tensor] : archive.tensors) {
    add_text(fmt::format("{}\n{}\n{}\n", name, dtype_code(name, tensor), fmt::join(tensor.sizes(), ",")));
    crc.append(sums.at(name));
  }
  return fmt::format("{:08x}", crc.value);
}

std::string padded_text(const Json& header) {
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  return text;
}

void check_version(const Archive& archive) {
  require(archive.metadata.contains(kVersionKey),
          "it is a safetensors file, but its metadata have no {}, so Credence did not write it", kVersionKey);
  const std::string& text = archive.text(kVersionKey);
  int64_t version = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), version).ptr;
  require(end == text.data() + text.size() && version >= 1, "its format version is {}; it must be a positive number",
          excerpt(text));
  require(version <= kFormatVersion, "it has format version {}, and this Credence reads up to {}; use a newer Credence",
          version, kFormatVersion);
}

struct Extent {
  std::string name;
  at::ScalarType dtype;
  Shape shape;
  int64_t begin;
  int64_t end;
};

Extent read_extent(const std::string& name, const Json& entry) {
  const std::string what = "the tensor " + excerpt(name);
  const Json& code = member(entry, "dtype", Json::value_t::string, what);
  const auto* dtype = std::ranges::find(kDtypeCodes, code.get<std::string>(), &DtypeCode::first);
  require(dtype != kDtypeCodes.end(), "{} has the unknown dtype {}", what, excerpt(code));
  const Json& sizes = member(entry, "shape", Json::value_t::array, what);
  require(sizes.size() <= kMostDimensions, "{} has {} dimensions; the most is {}", what, sizes.size(), kMostDimensions);
  Shape shape;
  auto bytes = static_cast<int64_t>(c10::elementSize(dtype->second));
  for (const Json& each : sizes) {
    const int64_t size = shape.emplace_back(as_integer(each, "a size of " + what));
    if (size < 0 || c10::mul_overflows(bytes, std::max<int64_t>(size, 1), &bytes))
      refuse("{} has the impossible shape {}", what, excerpt(sizes));
  }
  if (std::ranges::count(shape, 0) > 0) bytes = 0;
  const Json& offsets = member(entry, "data_offsets", Json::value_t::array, what);
  require(offsets.size() == 2, "{} has {} offsets; it must have 2", what, offsets.size());
  const int64_t begin = as_integer(offsets[0], "the start of " + what);
  const int64_t end = as_integer(offsets[1], "the end of " + what);
  require(0 <= begin && begin <= end && end - begin == bytes,
          "{} has the offsets [{}, {}], but shape {} takes {} bytes", what, begin, end, shape, bytes);
  return {name, dtype->second, std::move(shape), begin, end};
}

/// In the file's order. They must cover its `data_bytes` exactly once.
std::vector<Extent> read_extents(const Json& header, int64_t data_bytes) {
  std::vector<Extent> extents;
  for (const auto& [name, entry] : header.items()) {
    if (name != kMetadataKey) extents.push_back(read_extent(name, entry));
  }
  std::ranges::sort(extents, {}, [](const Extent& extent) { return std::pair(extent.begin, extent.end); });
  int64_t position = 0;
  for (const Extent& extent : extents) {
    require(extent.begin == position, "the tensor {} {} the one before it", excerpt(extent.name),
            extent.begin < position ? "overlaps" : "leaves a gap after");
    position = extent.end;
  }
  require(position == data_bytes, "it {}: the header describes {} bytes of tensors, and {} follow it",
          position > data_bytes ? "is truncated" : "has extra bytes", position, data_bytes);
  return extents;
}

Json read_header(int file, int64_t& bytes_left) {
  uint64_t length = 0;
  require(bytes_left >= 8, "it has only {} bytes, so it is truncated or not a safetensors file", bytes_left);
  read_stretches(file, std::array{Stretch{&length, 8, 0}});
  require((length & 0xffffffff) != 0x04034b50 || length <= kMostHeaderBytes,
          "it is a zip archive, as torch::save and TorchScript write, and not a safetensors file");
  require(length <= kMostHeaderBytes, "its header claims {} bytes and the most is {}; it may not be a safetensors file",
          length, kMostHeaderBytes);
  bytes_left -= 8 + static_cast<int64_t>(length);
  require(bytes_left >= 0, "it is truncated within its header of {} bytes", length);
  std::string text(length, ' ');
  read_stretches(file, std::array{Stretch{text.data(), std::ssize(text), 8}});
  Json header = parse_json(text, "its header");
  require(header.is_object(), "its header is not a JSON object");
  return header;
}

}  // namespace

const Tensor& Archive::tensor(const std::string& name) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) refuse("it has no tensor {}", excerpt(name));
  return found->second;
}

const std::string& Archive::text(const std::string& key) const {
  const auto found = metadata.find(key);
  require(found != metadata.end(), "its metadata have no {}", key);
  return found->second;
}

void write_safetensors(const Archive& archive, const std::filesystem::path& path) {
  Archive plain{{}, archive.metadata};
  for (const auto& [name, tensor] : archive.tensors) {
    require(name != kMetadataKey && tensor.defined() && tensor.layout() == at::kStrided,
            "the tensor {} is undefined, is sparse or has a reserved name", name);
    plain.tensors[name] = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous();
  }
  plain.metadata.erase(kChecksumKey);
  plain.metadata.try_emplace(kVersionKey, std::to_string(kFormatVersion));
  Json header = {{kMetadataKey, plain.metadata}};
  header[kMetadataKey][kChecksumKey] = "00000000";  // the header goes last, once this is known

  // Wide elements first, so that every tensor is aligned for readers that map the file.
  Layout ordered(plain.tensors.begin(), plain.tensors.end());
  std::ranges::stable_sort(ordered, std::greater(), [](const auto& entry) { return entry.second.element_size(); });
  size_t position = 0;
  for (const auto& [name, tensor] : ordered) {
    header[name] = {{"dtype", dtype_code(name, tensor)},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {position, position + tensor.nbytes()}}};
    position += tensor.nbytes();
  }
  std::string text = padded_text(header);
  uint64_t length = text.size();
  // Never write what could not be read.
  require(length <= kMostHeaderBytes, "its header would have {} bytes; the most is {}", length, kMostHeaderBytes);
  read_extents(parse_json(text, "its header"), static_cast<int64_t>(position));

  replace_file(path, [&](const std::filesystem::path& /*partial*/, int file) {
    header[kMetadataKey][kChecksumKey] = transfer_tensors(write_stretches, file, 8 + std::ssize(text), ordered, plain);
    text = padded_text(header);
    write_stretches(file, std::array{Stretch{&length, 8, 0}, Stretch{text.data(), std::ssize(text), 8}});
  });
}

Archive read_safetensors(const std::filesystem::path& path, int64_t most_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);  // a pipe would wait for a writer
  check_call(file >= 0);
  const auto closing = c10::make_scope_exit([&] { close(file); });
  struct stat status{};
  check_call(fstat(file, &status) == 0);
  require(S_ISREG(status.st_mode), "it is not a regular file");
  int64_t bytes_left = status.st_size;
  require(bytes_left <= most_bytes, "it has {} bytes and the cap is {}; if you trust it, raise LoadOptions' max_bytes",
          bytes_left, most_bytes);

  const Json header = read_header(file, bytes_left);
  Archive archive;
  if (header.contains(kMetadataKey)) {
    const Json& metadata = member(header, kMetadataKey, Json::value_t::object, "its header");
    for (const auto& entry : metadata.items())
      archive.metadata[entry.key()] = member(metadata, entry.key(), Json::value_t::string, "its metadata");
  }
  check_version(archive);
  const std::string recorded = archive.text(kChecksumKey);
  archive.metadata.erase(kChecksumKey);

  const c10::InferenceMode ordinary_tensors(false);
  Layout layout;
  for (const Extent& extent : read_extents(header, bytes_left))
    layout.emplace_back(extent.name, archive.tensors[extent.name] = empty_on_huge_pages(extent.shape, extent.dtype));
  const std::string actual = transfer_tensors(read_stretches, file, status.st_size - bytes_left, layout, archive);
  for (const auto& [name, tensor] : layout) {
    if (tensor.scalar_type() != at::kBool) continue;
    const auto* bytes = static_cast<const uint8_t*>(tensor.const_data_ptr());
    require(std::all_of(bytes, bytes + tensor.nbytes(), [](uint8_t b) { return b < 2; }),
            "it is corrupt: the tensor {} has a boolean that is neither 0 nor 1", excerpt(name));
  }
  require(actual == recorded, "it is corrupt: the checksum of its contents is \"{}\", but it was saved with {}", actual,
          excerpt(recorded));
  return archive;
}

void with_context(const std::string& context, const std::function<void()>& work) {
  try {
    work();
  } catch (const c10::Error& error) {
    refuse("{}: {}", context, error.what_without_backtrace());
  } catch (const Json::exception& error) {
    refuse("{}: {}", context, error.what());
  } catch (const std::logic_error& error) {
    refuse("{}: {}", context, error.what());
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("{}: {}", context, error.what()));
  }
}

}  // namespace credence::saving
