// Loads a model and predicts, with no code that makes one. Arguments: the model's file, a file that holds "x", and the
// file to write "mean" and "stddev" to.
#include <credence/prediction/predict.h>
#include <credence/save/save.h>

#include "../src/save/safetensors.h"

int main(int argc, char** argv) {
  using namespace credence;
  if (argc != 4) return 2;
  const Distribution p =
      predict(load(argv[1]), saving::read_safetensors(argv[2]).tensor("x"), PredictOptions().seed(1));
  saving::write_safetensors({{{"mean", p.mean()}, {"stddev", p.stddev()}}, {}}, argv[3]);
}
