#pragma once

#include <credence/bijectors/bijector.h>

namespace credence::bijectors {

/// The base of a bijector that depends on nothing but its argument and a few tensors.
///
/// Outside its domain or range such a bijector gives NaN or an infinity, and does not throw. An equality, such as a
/// sum of one or symmetry, may be off by 1e-5 in float64 and by 1e-4 in float32.
class PureTransform : public Transform {
 public:
  [[nodiscard]] std::string name() const final { return name_; }
  [[nodiscard]] int64_t input_rank() const final { return input_rank_; }
  [[nodiscard]] int64_t output_rank() const final { return output_rank_; }
  [[nodiscard]] std::vector<Tensor> parameters() const final { return parameters_; }
  [[nodiscard]] bool is_pure() const final { return true; }

 protected:
  PureTransform(const char* name, int64_t input_rank, int64_t output_rank, std::vector<Tensor> parameters = {})
      : name_(name), input_rank_(input_rank), output_rank_(output_rank), parameters_(std::move(parameters)) {}

  [[nodiscard]] const Tensor& parameter(size_t index) const { return parameters_[index]; }

 private:
  const char* name_;
  int64_t input_rank_;
  int64_t output_rank_;
  std::vector<Tensor> parameters_;
};

}  // namespace credence::bijectors
