#include <credence/distributions/mixture_same_family.h>
#include <credence/partitions/clustering.h>
#include <credence/partitions/zswitch.h>

#include <ostream>

#include "partitions/component_model.h"
#include "partitions/tensors.h"

namespace credence {
namespace {

/// At most `count` of the draws [chain, kept, N], as [count, N].
Tensor some_draws(std::string_view caller, const Tensor& labels, int64_t count) {
  require(count >= 1, "{}: draws is {}, but must be at least 1", caller, count);
  return partitions::evenly_spaced(labels.flatten(0, 1), count);
}

std::vector<double> sums_of_draw(const partitions::Conjugate& data, const Tensor& labels) {
  const std::vector<int32_t> values = partitions::to_vector<int32_t>(labels);
  return partitions::cluster_sums(data, values, std::ranges::max(values) + 1);
}

}  // namespace

Clustering::Clustering(std::shared_ptr<const partitions::ComponentModel> model, PartitionPrior prior, Draws draws,
                       Tensor labels)
    : model_(std::move(model)), prior_(prior), draws_(std::move(draws)), labels_(std::move(labels)) {}

const ComponentPrior& Clustering::component_prior() const { return model_->prior(); }

Tensor Clustering::cluster_count_probs() const {
  const Tensor counts = draws_["clusters"].flatten();
  return counts.bincount().to(at::kDouble) / counts.numel();
}

Tensor Clustering::co_clustering(const Tensor& rows, int64_t draws) const {
  const Tensor labels = some_draws("co_clustering", labels_, draws);
  if (!rows.defined()) return credence::co_clustering(labels);
  partitions::require_labels("co_clustering", "rows", rows);
  require(rows.dim() == 1 && rows.scalar_type() != at::kBool, "co_clustering: rows is {} {}, but must be indices [n]",
          c10::toString(rows.scalar_type()), rows.sizes());
  const Tensor index = rows.to(at::kCPU, at::kLong);
  require_all(index.ge(0) & index.lt(labels.size(1)), "co_clustering", "rows", index,
              fmt::format("it must be from 0 to {}", labels.size(1) - 1));
  return credence::co_clustering(labels.index_select(1, index));
}

Tensor Clustering::point_estimate(PartitionLoss loss, int64_t draws) const {
  return credence::point_estimate(some_draws("point_estimate", labels_, draws), loss);
}

Distribution Clustering::predictive(int64_t draws) const {
  const partitions::Conjugate& data = model_->data();
  // All draws' new clusters are alike, so they share the first component. Each draw's weights have the same sum.
  std::vector<double> weights{0};
  std::vector<double> sums(data.features());
  for (const Tensor& labels : some_draws("predictive", labels_, draws).unbind()) {
    const std::vector<double> own = sums_of_draw(data, labels);
    std::vector<double> next = partitions::next_weights(data, prior_, own);
    next.resize(own.size() / data.features() + 1);
    weights[0] += next.back();
    weights.insert(weights.end(), next.begin(), next.end() - 1);
    sums.insert(sums.end(), own.begin(), own.end());
  }
  const int64_t first = weights[0] > 0 ? 0 : 1;
  const Tensor states = at::tensor(partitions::cluster_states(data, sums), at::kDouble).view({-1, data.state_size()});
  const Tensor logits = at::tensor(weights, at::kDouble).slice(0, first).log();
  return dist::MixtureSameFamily(dist::Categorical(model_->like_points(logits)),
                                 model_->predictive(states.slice(0, first)));
}

Draws Clustering::components(std::optional<int64_t> clusters, const Generator& generator) const {
  const partitions::Conjugate& data = model_->data();
  const Tensor all = labels_.flatten(0, 1);
  const Tensor counts = all.amax(1).to(at::kLong) + 1;
  const int64_t k = clusters.value_or(counts.bincount().argmax().item<int64_t>());
  const Tensor matching = counts.eq(k).nonzero().flatten();
  require(matching.numel() > 0, "components: clusters is {}, but no kept draw has that many; they have from {} to {}",
          k, counts.min().item<int64_t>(), counts.max().item<int64_t>());
  // Chains differ in their number of such draws, so those are put in order and cut into equal runs.
  const int64_t chains = std::min(labels_.size(0), matching.numel());
  const int64_t total = matching.numel() / chains * chains;
  const Tensor labels = all.index_select(0, matching.slice(0, 0, total));

  ScalarRandom random = ScalarRandom::from(generator);
  std::vector<double> log_weights;
  std::vector<double> log_joints(total);
  std::vector<double> coefficients(total * k * data.features());
  for (int64_t draw = 0; draw < total; ++draw) {
    const std::vector<double> sums = sums_of_draw(data, labels[draw]);
    log_joints[draw] = partitions::log_joint(data, prior_, sums);
    const std::vector<double> weights = partitions::draw_log_weights(data, prior_, sums, random);
    log_weights.insert(log_weights.end(), weights.begin(), weights.end());
    for (int64_t j = 0; j < k; ++j)
      data.draw_coefficients(&sums[j * data.features()], random, &coefficients[(draw * k + j) * data.features()]);
  }

  const Tensor lp = at::tensor(log_joints, at::kDouble).view({chains, -1});
  Values drawn{{"weights", model_->like_points(at::tensor(log_weights, at::kDouble).view({chains, -1, k}).exp())}};
  for (const auto& [name, value] :
       model_->parameters(at::tensor(coefficients, at::kDouble).view({chains, -1, k, data.features()})))
    drawn.set(name, value);
  const Relabelling relabelled = zswitch(labels.unflatten(0, {chains, -1}), drawn, lp);
  const Tensor order = relabelled.parameters["weights"].mean(at::IntArrayRef{0, 1}).argsort(0, /*descending=*/true);
  Draws result(relabelled.parameters.map([&](const Tensor& value) { return value.index_select(2, order); }),
               {{"lp", lp}, {"is_ambiguous", relabelled.is_ambiguous}});
  if (const auto share = relabelled.is_ambiguous.to(at::kDouble).mean().item<double>(); share > 0.5) {
    result.add_warning(
        fmt::format("In {:.0f}% of the draws the clusters do not match the best draw's one to one, so a component's "
                    "summary may blend several groups of points.",
                    100 * share));
  }
  for (const std::string& warning : model_->warnings()) result.add_warning(warning);
  return result;
}

std::ostream& operator<<(std::ostream& stream, const Clustering& clustering) {
  const std::vector<double> probs = partitions::to_vector<double>(clustering.cluster_count_probs());
  std::vector<std::string> entries;
  for (size_t k = 0; k < probs.size(); ++k) {
    if (probs[k] >= 0.005) entries.push_back(fmt::format("{} ({:.2f})", k, probs[k]));
  }
  return stream << fmt::format("Clusters among {} points, with their probabilities: {}\n", clustering.labels().size(2),
                               fmt::join(entries, ", "))
                << clustering.draws();
}

}  // namespace credence
