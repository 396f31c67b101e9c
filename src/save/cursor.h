#pragma once

#include <set>

#include "save/json.h"
#include "save/kinds.h"
#include "save/safetensors.h"

namespace credence::saving {

/// What Field::give_up() throws.
struct Undescribable : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// What fields share while a model is saved.
struct Writing {
  std::unordered_map<const torch::nn::Module*, std::string> paths;
  /// The tensors among the options.
  std::map<std::string, Tensor> constants;
};

/// What fields share while one is loaded.
class Reading {
 public:
  virtual ~Reading() = default;
  virtual ModulePointer module(const std::string& path) = 0;
  virtual Tensor constant(const std::string& name) = 0;
  /// Counts elements that stay in memory, and refuses more than the file could account for.
  virtual void charge(at::IntArrayRef shape) = 0;
};

/// Either the first two are set, or the next two.
struct Field::Cursor {
  Writing* writing = nullptr;
  Json* out = nullptr;
  Reading* reading = nullptr;
  const Json* in = nullptr;
  std::string where{};  ///< such as "prior.base.scale"
  int depth = 0;
  std::set<std::string> keys_read{};
};

/// Has `visit` fill `out`.
void write_field(Writing& writing, Json& out, Field::Visit visit);
/// Shows `in` to `visit`, and refuses any member that it passes over.
void read_field(Reading& reading, const Json& in, Field::Visit visit);

}  // namespace credence::saving
