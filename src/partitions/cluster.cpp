#include <credence/partitions/cluster.h>

#include "partitions/chains.h"
#include "partitions/component_model.h"

namespace credence {
namespace partitions {
namespace {

class CollapsedSampler final : public Sampler {
 public:
  CollapsedSampler(const Conjugate& data, const ClusterOptions& options, Partition start)
      : data_(data), options_(options), partition_(std::move(start)) {}

  int64_t iterate(bool /*is_warmup*/, ScalarRandom& random) override {
    int64_t changes = 0;
    for (int64_t i = 0; i < options_.split_merge(); ++i)
      changes += split_or_merge(data_, options_.prior(), options_.particles(), partition_, random) ? 1 : 0;
    if (options_.gibbs()) gibbs_sweep(data_, options_.prior(), partition_, random);
    return changes;
  }

  Partition observe(int64_t /*draw*/) override { return partition_; }

 private:
  const Conjugate& data_;
  const ClusterOptions& options_;
  Partition partition_;
};

}  // namespace
}  // namespace partitions

Clustering cluster(const Tensor& points, const ClusterOptions& options) {
  const partitions::SamplerSettings& settings = options.settings();
  partitions::check_settings("cluster", settings);
  require(options.gibbs() || options.split_merge() > 0, "cluster: gibbs is off and split_merge is 0; one must be on");
  const auto model = partitions::ComponentModel::of("cluster", points, options.component());
  const partitions::Conjugate& data = model->data();
  const std::vector<partitions::Partition> starts =
      partitions::given_starts("cluster", options.initial(), settings.chains, data.rows(), options.prior());
  return partitions::run_chains(model, options.prior(), settings, [&](int64_t chain, ScalarRandom& random) {
    return std::make_unique<partitions::CollapsedSampler>(
        data, options, starts.empty() ? allocate_in_turn(data, options.prior(), random) : starts[chain]);
  });
}

}  // namespace credence
