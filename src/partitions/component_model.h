#pragma once

#include <credence/distributions/distribution.h>
#include <credence/joint/values.h>
#include <credence/partitions/component_prior.h>

#include "partitions/loops/conjugate.h"

namespace credence::partitions {

/// Checked points under their components' prior: what the samplers' loops read, and the way back to tensors.
class ComponentModel {
 public:
  /// Refuses bad points or hyperparameters in the name of `caller`.
  static std::shared_ptr<const ComponentModel> of(std::string_view caller, const Tensor& points,
                                                  const std::optional<ComponentPrior>& prior);
  ComponentModel(const ComponentModel&) = delete;
  ComponentModel& operator=(const ComponentModel&) = delete;
  virtual ~ComponentModel() = default;

  [[nodiscard]] const Conjugate& data() const { return *data_; }
  [[nodiscard]] const ComponentPrior& prior() const { return prior_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }
  /// On the device of the points, in float32 if they are, and otherwise in float64.
  [[nodiscard]] Tensor like_points(const Tensor& tensor) const { return tensor.to(options_); }

  /// The predictive distribution of each of the clusters whose states are [C, state_size].
  [[nodiscard]] virtual Distribution predictive(const Tensor& states) const = 0;
  /// The named parameters for drawn coefficients [..., features].
  [[nodiscard]] virtual Values parameters(const Tensor& coefficients) const = 0;

 protected:
  explicit ComponentModel(const Tensor& points)
      : is_scalar_(points.dim() == 1),
        options_(points.options().dtype(points.scalar_type() == at::kFloat ? at::kFloat : at::kDouble)) {}

  std::unique_ptr<Conjugate> data_;
  ComponentPrior prior_;
  std::vector<std::string> warnings_;
  bool is_scalar_;

 private:
  at::TensorOptions options_;
};

}  // namespace credence::partitions
