#include "partitions/chains.h"

#include <credence/core/tasks.h>

#include <algorithm>

#include "partitions/component_model.h"
#include "partitions/tensors.h"

namespace credence::partitions {

void check_settings(std::string_view caller, const SamplerSettings& settings) {
  const auto at_least = [&](std::string_view name, int64_t value, int64_t least) {
    require(value >= least, "{}: {} is {}, but must be at least {}", caller, name, value, least);
  };
  at_least("split_merge", settings.split_merge, 0);
  at_least("particles", settings.particles, 2);
  at_least("chains", settings.chains, 1);
  at_least("warmup", settings.warmup, 0);
  at_least("draws", settings.draws, 1);
  at_least("thin", settings.thin, 1);
  at_least("max_labels", settings.max_labels, 1);
  at_least("threads", settings.threads, 0);
}

std::vector<Partition> given_starts(std::string_view caller, const Tensor& initial, int64_t chains, int64_t rows,
                                    const PartitionPrior& prior) {
  if (!initial.defined()) return {};
  require_labels(caller, "initial", initial);
  require(initial.sizes() == at::IntArrayRef{rows} || initial.sizes() == at::IntArrayRef{chains, rows},
          "{0}: initial has shape {1}, but must be [{3}] or [{2}, {3}]", caller, initial.sizes(), chains, rows);
  std::vector<Partition> starts;
  for (const Tensor& labels : initial.expand({chains, rows}).unbind()) {
    starts.push_back(to_partition(labels));
    require(starts.back().clusters <= prior.max_clusters(),
            "{}: initial has {} clusters, but the prior allows at most {}", caller, starts.back().clusters,
            prior.max_clusters());
  }
  return starts;
}

Clustering run_chains(const std::shared_ptr<const ComponentModel>& model, const PartitionPrior& prior,
                      const SamplerSettings& settings,
                      const std::function<std::unique_ptr<Sampler>(int64_t chain, ScalarRandom&)>& start) {
  const Conjugate& data = model->data();
  const int64_t room = std::clamp<int64_t>(settings.max_labels / (settings.chains * data.rows()), 1, settings.draws);
  const int64_t stride = (settings.draws + room - 1) / room;
  const Tensor labels = at::empty({settings.chains, settings.draws / stride, data.rows()}, at::kInt);
  const Tensor scalars = at::empty({4, settings.chains, settings.draws}, at::kDouble);
  auto kept = labels.accessor<int32_t, 3>();
  auto trace = scalars.accessor<double, 3>();

  std::vector<uint64_t> seeds(settings.chains);
  std::ranges::generate(seeds, [source = ScalarRandom::from(settings.generator)]() mutable { return source.bits(); });
  run_tasks(settings.chains, settings.threads, [&](int64_t chain, const std::stop_token& stop) {
    ScalarRandom random(seeds[chain]);
    const std::unique_ptr<Sampler> sampler = start(chain, random);
    for (int64_t i = 0; i < settings.warmup && !stop.stop_requested(); ++i) sampler->iterate(true, random);
    for (int64_t draw = 0; draw < settings.draws && !stop.stop_requested(); ++draw) {
      int64_t changes = 0;
      for (int64_t i = 0; i < settings.thin; ++i) changes += sampler->iterate(false, random);
      const Partition partition = sampler->observe(draw);
      const std::vector<double> sums = cluster_sums(data, partition.labels, partition.clusters);
      trace[0][chain][draw] = static_cast<double>(partition.clusters);
      trace[1][chain][draw] = log_joint(data, prior, sums);
      trace[2][chain][draw] = std::exp(std::ranges::max(draw_log_weights(data, prior, sums, random)));
      trace[3][chain][draw] = static_cast<double>(changes);
      if ((draw + 1) % stride == 0) std::ranges::copy(partition.labels, kept[chain][draw / stride].data());
    }
  });

  const Values values{
      {"clusters", scalars[0].to(at::kLong)}, {"log_joint", scalars[1]}, {"largest_weight", scalars[2]}};
  const Values statistics{{"lp", scalars[1]}, {"splits_and_merges", scalars[3].to(at::kLong)}};
  // Where every chain settles on one cluster, its weight rounds to 1. That nothing moves is then the answer.
  const bool is_one_cluster = !settings.initial.defined() && settings.draws >= 100 &&
                              scalars[0].eq(1).to(at::kDouble).mean(1).min().item<double>() > 0.99;
  Draws draws = is_one_cluster ? Draws::independent(values, statistics) : Draws(values, statistics);
  for (const std::string& warning : model->warnings()) draws.add_warning(warning);
  return {model, prior, std::move(draws), labels};
}

}  // namespace credence::partitions
