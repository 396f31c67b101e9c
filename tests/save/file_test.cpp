#include <sys/resource.h>

#include <csignal>
#include <cstring>

#include "core/replace_file.h"
#include "files.h"

namespace credence::test {
namespace {

std::string framed(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
}

std::pair<std::string, std::string> header_and_data(const std::string& bytes) {
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), 8);
  return {bytes.substr(8, length), bytes.substr(8 + length)};
}

struct SavedFile : Saving {
  SavedFile() { save(model, path); }

  void expect_refusal(const std::string& cause) const {
    EXPECT_TRUE(throws([&] { load(path); }, {path.string(), cause}));
  }

  /// With a right checksum, as a hostile writer would give it.
  void rewrite(const Json& modules) const {
    saving::Archive archive = saving::archive_of(*model);
    archive.tensors["constants/0"] = at::zeros({50'000, 1});
    archive.tensors["constants/1"] = at::ones({50'000});
    archive.metadata[saving::kArchitectureKey] = Json{{"modules", modules}, {"priors", Json::object()}}.dump();
    saving::write_safetensors(archive, path);
  }

  static Json node(const std::string& type, const Json& options) { return {{"type", type}, {"options", options}}; }
  static Json chain(const std::vector<std::string>& paths) {
    Json stages = Json::array();
    for (const std::string& each : paths) stages.push_back({{"module", each}});
    return node("layers.Sequential", {{"layers", stages}});
  }

  const Sequential model{nn::Linear(3, 2)};
};

TEST_F(SavedFile, HasTheLayoutOfSafetensors) {
  const auto [text, data] = header_and_data(bytes_of(path));
  EXPECT_EQ(text.size() % 8, 0);
  EXPECT_EQ(Json::parse(text)["0.weight"],
            Json::parse(R"({"dtype": "F32", "shape": [2, 3], "data_offsets": [8, 32]})"));
  EXPECT_EQ(std::memcmp(data.data() + 8, model->at<nn::LinearImpl>(0).weight.data_ptr(), 24), 0);
}

TEST_F(SavedFile, TheChecksumIsCrc32AtEveryLength) {
  for (const int64_t size : {0, 1, 1000, 4863, 4864, 4927, 4928, 14'720, 14'784, 262'144, 900'001}) {
    const Tensor bytes = at::randint(256, {size}, at::kByte);
    std::string summed = fmt::format("credence.format\n1\nx\nU8\n{}\n", size);
    summed.append(static_cast<const char*>(bytes.const_data_ptr()), size);
    uint32_t crc = 0xffffffff;
    for (const char byte : summed) {
      crc ^= static_cast<uint8_t>(byte);
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0xedb88320);
    }
    saving::write_safetensors({{{"x", bytes}}, {}}, path);
    const Json header = Json::parse(header_and_data(bytes_of(path)).first);
    EXPECT_EQ(header["__metadata__"]["credence.crc32"], fmt::format("{:08x}", ~crc)) << size;
    EXPECT_TRUE(saving::read_safetensors(path).tensor("x").equal(bytes)) << size;
  }
}

TEST_F(SavedFile, TensorsOfAnyDtypeAndStridesComeBack) {
  saving::Archive archive{{{"empty", at::empty({2, 0})}, {"scalar", at::ones({})}}, {{"note", "é\n\"[["}}};
  for (const auto dtype : {at::kDouble, at::kHalf, at::kBFloat16, at::kComplexFloat, at::kLong, at::kInt, at::kShort,
                           at::kChar, at::kByte, at::kBool})
    archive.tensors[c10::toString(dtype)] = at::arange(6).view({2, 3}).to(dtype).t();
  saving::write_safetensors(archive, path);
  const saving::Archive again = saving::read_safetensors(path);
  EXPECT_EQ(again.text("note"), archive.text("note"));
  for (const auto& [name, tensor] : archive.tensors)
    EXPECT_TRUE(again.tensor(name).dtype() == tensor.dtype() && again.tensor(name).equal(tensor)) << name;
}

TEST_F(SavedFile, EveryTruncationAndFlippedBitIsNoticed) {
  const std::string whole = bytes_of(path);
  for (size_t i = 0; i < whole.size(); ++i) {
    write_bytes(path, whole.substr(0, i));
    expect_refusal("truncated");
    std::string flipped = whole;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << (i % 8)));
    write_bytes(path, flipped);
    expect_refusal(i + 32 >= whole.size() ? "corrupt" : "");
  }
}

TEST_F(SavedFile, BadHeadersAreRefusedWithTheCause) {
  const auto parts = header_and_data(bytes_of(path));
  const auto refuses = [&](const char* place, const Json& value, const std::string& cause) {
    Json header = Json::parse(parts.first);
    header[Json::json_pointer(place)] = value;
    write_bytes(path, framed(header.dump(), parts.second));
    expect_refusal(cause);
  };
  refuses("/__metadata__/credence.format", "2", "format version 2, and this Credence reads up to 1");
  refuses("/__metadata__", Json::object(), "Credence did not write it");
  refuses("/0.weight/data_offsets", {4, 28}, "overlaps");
  refuses("/0.weight/data_offsets", {12, 36}, "gap");
  refuses("/0.weight/shape", {1 << 30, 1 << 30}, "takes");
  refuses("/0.weight/shape", {1 << 30, 1 << 30, 1 << 30}, "impossible shape");
  refuses("/0.weight/shape", {-2, -3}, "impossible shape");
  refuses("/0.weight/shape", {3, 2}, "corrupt");
  refuses("/0.weight/dtype", "F7", "unknown dtype");
  for (const auto& [bytes, cause] :
       std::map<std::string, std::string>{{framed(parts.first, parts.second + "x"), "extra bytes"},
                                          {framed(std::string(1'000'000, '['), ""), "nested more than"},
                                          {framed("[" + std::string(2'000'000, ','), ""), "more than 1000000 values"},
                                          {"times,accel\n1,2\n", "may not be a safetensors file"}}) {
    write_bytes(path, bytes);
    expect_refusal(cause);
  }
  write_bytes(path, "PK\3\4 and the rest of an archive");
  expect_refusal("zip archive");
  save(model, path);
  EXPECT_TRUE(throws([&] { load(path, LoadOptions().max_bytes(100)); }, {"cap is 100", "max_bytes"}));
  EXPECT_TRUE(throws([&] { load(folder); }, {"not a regular file"}));
  EXPECT_TRUE(throws([&] { load(folder / "absent"); }, {"absent", "No such file"}));
}

TEST_F(SavedFile, HostileArchitecturesAreRefusedBeforeTheyGrow) {
  const auto refuses = [&](const Json& modules, const std::string& cause) {
    rewrite(modules);
    expect_refusal(cause);
  };
  const auto linear = [](int64_t size) {
    return node("torch.Linear", {{"in_features", size}, {"out_features", size}});
  };
  const auto with_prior = [](const Json& prior) { return Json{{"", node("layers.KLDivergence", {{"prior", prior}})}}; };
  refuses({{"", chain({"0"})}, {"0", linear(1'000'000)}},
          "torch.Linear[0]: it asks for a tensor of shape [1000000, 1000000]");
  refuses({{"", chain({"0"})}, {"0", linear(int64_t{1} << 62)}}, "far more than the file holds");
  refuses({{"", chain({"0"})}, {"0", chain({""})}}, "contains itself");
  refuses({{"", chain({"0"})}}, "has no \"0\"");
  refuses({{"", node("layers.Future", Json::object())}}, "type is unknown");
  refuses({{"", node("layers.Dense", {{"units", 2}, {"colour", 1}})}}, "\"colour\" is unknown");
  refuses({{"", node("layers.Dense", {{"units", 2.5}})}}, "units is 2.5");
  refuses({{"", node("layers.GP", {{"outputs", 1}, {"kernel", {{"module", "0"}}}})}, {"0", linear(1)}},
          "cannot stand here");

  const Json column = {{"tensor", "constants/0"}};
  const Json row = {{"tensor", "constants/1"}};
  refuses(with_prior({{"type", "Uniform"}, {"low", column}, {"high", row}}), "[50000, 50000]");
  refuses(with_prior({{"type", "Normal"}, {"loc", row}, {"scale", row}}), "used twice");
  refuses(with_prior({{"type", "Normal"}, {"loc", row}}), "scale is missing");
  Json nested = {{"type", "Poisson"}, {"rate", row}};
  for (int i = 0; i < 50; ++i) nested = {{"type", "Independent"}, {"base", nested}, {"dims", 0}};
  refuses(with_prior(nested), "nested more than");

  Json deep = {{"", chain({"0"})}};
  Json doubling = {{"", chain({"0"})}, {"40", linear(1)}};
  Json many;
  std::vector<std::string> paths;
  for (int i = 0; i < 1000; ++i) {
    const std::string next = std::to_string(i + 1);
    paths.push_back(std::to_string(i));
    deep[paths.back()] = chain({next});
    if (i < 40) doubling[paths.back()] = chain({next, next});
    many[paths.back()] = linear(1000);
  }
  many[""] = chain(paths);
  refuses(deep, "nested more than 64 deep");
  refuses(doubling, "more than 20000 modules");
  refuses(many, "elements so far");
}

TEST_F(SavedFile, AbsentOptionsTakeTheirDefaults) {
  rewrite({{"", chain({"0"})}, {"0", node("torch.Linear", {{"in_features", 3}, {"out_features", 2}})}});
  EXPECT_TRUE(load(path)->at<nn::LinearImpl>(0).bias.equal(model->at<nn::LinearImpl>(0).bias));
}

TEST_F(SavedFile, LinksAndPermissionsSurvive) {
  const auto mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(path, mode);
  fs::create_symlink(path.filename(), folder / "latest");
  save(Sequential(nn::Tanh(), nn::Tanh()), folder / "latest");
  EXPECT_TRUE(fs::is_symlink(folder / "latest"));
  EXPECT_EQ(fs::status(path).permissions(), mode);
  EXPECT_EQ(load(path)->size(), 2);
  EXPECT_TRUE(throws([&] { save(model, folder / "absent" / "m"); }, {"save: cannot write", "No such file"}));
  EXPECT_TRUE(throws([&] { save(model, folder); }, {"not a regular file"}));
}

TEST_F(SavedFile, AFullDiskOrAKillLeavesTheEarlierFile) {
  const std::string before = bytes_of(path);
  const Sequential larger(nn::Linear(100, 100));
  // The limit stops a write part-way, and the handler decides what that means.
  const auto save_within_limit = [&](void (*handler)(int)) {
    const rlimit limit{20'000, 20'000};
    std::signal(SIGXFSZ, handler);
    setrlimit(RLIMIT_FSIZE, &limit);
    _exit(throws([&] { save(larger, path); }, {"cannot write", "File too large"}) ? 0 : 1);
  };
  EXPECT_EXIT(save_within_limit(SIG_IGN), testing::ExitedWithCode(0), "");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  EXPECT_EXIT(save_within_limit([](int) { raise(SIGKILL); }), testing::KilledBySignal(SIGKILL), "");
  EXPECT_TRUE(bytes_of(path) == before);
  save(larger, path);
  EXPECT_EQ(load(path)->at<nn::LinearImpl>(0).weight.size(0), 100);
}

}  // namespace
}  // namespace credence::test
