#include "save/weights.h"

namespace credence::saving {

Archive archive_of(const torch::nn::Module& model) {
  Archive archive;
  add_weights(model, archive);
  return archive;
}

}  // namespace credence::saving
