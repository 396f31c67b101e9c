#pragma once

#include <credence/distributions/distribution.h>
#include <credence/flows/flow_map.h>

namespace credence::dist {

/// A distribution over vectors: a base, moved by each map in turn. The base and the context belong to the batch, and
/// the maps' weights to all of it, so map_batch() never sees the weights.
///
/// Its moments and marginals have no formula. They are those of a fixed Latin hypercube of draws from the base: the
/// same for every member of the batch and at every call.
class NormalizingFlow final : public Family {
 public:
  /// The number of those draws, without a base or a context and with one.
  static constexpr int64_t kSharedDraws = 4096;
  static constexpr int64_t kDrawsPerRow = 256;

  /// The base is N(0, I) by default. `context` is batch + [c].
  explicit NormalizingFlow(const std::vector<flows::FlowMap>& maps, const std::optional<Distribution>& base = {},
                           const Tensor& context = {});

  /// From the base to the data, for this context.
  [[nodiscard]] Bijector bijector() const;

  [[nodiscard]] std::string name() const override { return "NormalizingFlow"; }
  [[nodiscard]] Support support() const override { return Support::real(); }
  [[nodiscard]] Tensor mean() const override;
  [[nodiscard]] Tensor variance() const override;
  [[nodiscard]] Tensor covariance() const override;
  [[nodiscard]] Distribution marginals() const override;
  [[nodiscard]] bool is_reparameterized() const override { return !base_ || base_->is_reparameterized(); }
  [[nodiscard]] bool is_pure() const override;
  [[nodiscard]] Distribution map_batch(const BatchMap& map) const override;

 private:
  NormalizingFlow(std::vector<flows::FlowMap> maps, std::optional<Distribution> base, Tensor rows, bool is_conditional);

  [[nodiscard]] Tensor draw(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Draw draw_with_density(at::IntArrayRef shape, const Generator& generator) const override;
  [[nodiscard]] Tensor log_density(const Tensor& value) const override;

  [[nodiscard]] Tensor context() const { return is_conditional_ ? rows_ : Tensor(); }
  /// Whether all members of the batch are the same.
  [[nodiscard]] bool is_shared() const { return !base_ && !is_conditional_; }
  [[nodiscard]] Distribution base_distribution(bool with_batch = true) const;
  [[nodiscard]] Mapped through_maps(const Tensor& point, flows::Direction direction) const;
  /// Shows `visit` the fixed draws, [n, batch..., size] or [n, size] if is_shared(), some at a time. Gives their count.
  int64_t visit_fixed_draws(const std::function<void(const Tensor&)>& visit) const;
  /// The mean of product(x - E x) over the fixed draws.
  [[nodiscard]] Tensor central_moment(Tensor (*product)(const Tensor&)) const;
  /// `statistic`, whose last `rank` dimensions are its own, over the whole batch.
  [[nodiscard]] Tensor over_batch(const Tensor& statistic, int64_t rank) const;

  std::vector<flows::FlowMap> maps_;
  std::optional<Distribution> base_;
  Tensor rows_;  // the context; if is_shared(), zeros of shape batch + [1], which only carry the batch shape
  bool is_conditional_;
};

}  // namespace credence::dist
