#pragma once

#include <ATen/ATen.h>
#include <credence/math/scalar_functions.h>

#include "diagnostics/reference.h"

// The draws that reference.py makes too.
namespace credence::test {

inline Tensor uniforms(int64_t count) {
  math::ScalarRandom random(0);
  Tensor result = at::empty({count}, at::kDouble);
  for (int64_t i = 0; i < count; ++i) result.data_ptr<double>()[i] = random.uniform();
  return result;
}

inline Tensor autoregression(int64_t chains, int64_t draws, double memory) {
  Tensor result = uniforms(chains * draws).view({chains, draws}) - 0.5;
  auto x = result.accessor<double, 2>();
  for (int64_t chain = 0; chain < chains; ++chain) {
    for (int64_t t = 1; t < draws; ++t) x[chain][t] += memory * x[chain][t - 1];
  }
  return result;
}

inline Tensor chains_of_each_kind(int64_t chains, int64_t draws) {
  const Tensor plain = autoregression(chains, draws, 0);
  const Tensor slow = autoregression(chains, draws, 0.75);
  const Tensor chain = at::arange(chains, at::kDouble).unsqueeze(1);
  return at::stack({plain, slow, autoregression(chains, draws, 0.995), autoregression(chains, draws, -0.5),
                    plain + chain / 8, slow * (1 + chain), slow.pow(-3), (2 * slow).floor()},
                   -1);
}

inline Tensor arviz(const std::string& name) { return at::tensor(arviz_values().at(name), at::kDouble); }

}  // namespace credence::test
