// CREDENCE_FUZZ_ROUNDS and CREDENCE_FUZZ_SEED make the run longer or different.
#include "files.h"

namespace credence::test {
namespace {

void list_places(Json& value, std::vector<Json*>& places) {
  places.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& inner : value) list_places(inner, places);
}

class Mutator {
 public:
  explicit Mutator(uint64_t seed) : random_(seed) {}

  size_t below(size_t count) { return random_() % count; }

  /// Replaces, removes or repeats one value.
  std::string mutate_json(const std::string& text) {
    static const Json kOdd = Json::parse(R"([0, -1, 1, 2, 3, 7, 65536, 2147483648, 4611686018427387904,
        9223372036854775807, -9223372036854775808, 18446744073709551615, 0.5, -1e308, "nan", "inf", "", "0", null, true,
        false, [], {}, [0], [-1, 4294967296], {"module": ""}, {"module": "0"}, {"tensor": "constants/0"}])");
    Json root = Json::parse(text);
    std::vector<Json*> places;
    list_places(root, places);
    Json& place = *places[below(places.size())];
    const size_t way = below(4);
    if (way == 0 && place.is_structured() && !place.empty()) {
      place.erase(std::next(place.begin(), static_cast<int64_t>(below(place.size()))));
    } else if (way == 1 && place.is_array() && !place.empty()) {
      place.push_back(Json(place.front()));
    } else if (way == 2) {  // another of its type gets further than a wrong one
      std::erase_if(places, [&](const Json* other) { return other->type() != place.type(); });
      place = Json(*places[below(places.size())]);
    } else {
      place = kOdd[below(place.is_number() ? 16 : kOdd.size())];
    }
    return root.dump();
  }

  Tensor mutate_tensor(const Tensor& tensor) {
    const std::vector<Tensor> others = {at::zeros({}),
                                        at::zeros({0}),
                                        at::zeros({2, 0}),
                                        at::full({3, 3}, NAN),
                                        at::full({2}, -5, at::kLong),
                                        tensor.unsqueeze(-1),
                                        tensor.to(at::kBool),
                                        tensor.to(at::kHalf),
                                        -tensor.to(at::kDouble)};
    return others[below(others.size())];
  }

 private:
  std::mt19937_64 random_;
};

uint64_t setting(const char* name, uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoull(text);
}

TEST_F(Saving, MutatedFilesLoadOrAreRefused) {
  std::vector<saving::Archive> seeds = {saving::read_safetensors(kFormat1File)};
  for (const ModelRow& row : model_table()) seeds.push_back(saving::archive_of(*row.make()));
  Mutator mutator(setting("CREDENCE_FUZZ_SEED", 0));
  const uint64_t rounds = setting("CREDENCE_FUZZ_ROUNDS", 300);
  uint64_t loaded = 0;
  for (uint64_t round = 0; round < rounds; ++round) {
    saving::Archive archive = seeds[round % 4 == 0 ? 0 : mutator.below(seeds.size())];
    const size_t way = mutator.below(8);
    // All but the last way keep the checksum right, so that they reach what lies behind it.
    for (size_t count = 1 + mutator.below(2); count > 0 && way < 7; --count) {
      std::string& text = archive.metadata[way == 5 ? "credence.weights" : saving::kArchitectureKey];
      const size_t tensors = archive.tensors.size();
      Tensor& tensor =
          std::next(archive.tensors.rbegin(), static_cast<int64_t>(mutator.below(1 + mutator.below(tensors))))->second;
      if (way < 6) text = mutator.mutate_json(text);
      if (way == 6) tensor = mutator.mutate_tensor(tensor.detach());
    }
    saving::write_safetensors(archive, path);
    if (way == 7) {
      std::string bytes = bytes_of(path);
      bytes[mutator.below(bytes.size())] = "0189-\",:[]{}\\\xff"[mutator.below(14)];
      write_bytes(path, bytes);
    }
    try {
      load(path);
      ++loaded;
    } catch (const std::invalid_argument& error) {
      ASSERT_THAT(error.what(), testing::Not(testing::HasSubstr("alloc"))) << "round " << round;
    }
  }
  std::cout << loaded << " of " << rounds << " mutated files loaded\n";
  EXPECT_GT(loaded, 0);
  EXPECT_LT(loaded, rounds / 2);
}

}  // namespace
}  // namespace credence::test
