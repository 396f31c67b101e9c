#pragma once

#include <credence/distributions/distribution.h>

namespace credence::dist {

/// Nothing if map_batch() is refused, as a Transformed may.
std::optional<Distribution> try_map_batch(const Family& family, const BatchMap& map);
bool can_be_split(const Family& family);

/// The tensors that map_batch() visits, in its order.
std::vector<Tensor> batch_tensors(const Distribution& distribution);

/// Its result starts with the broadcast of the batch shape and the value's leading sizes, and each of those members
/// depends on no other.
using Method = std::function<Tensor(const Distribution&, const Tensor& value)>;

/// A Method: log_prob() of a value that has been checked.
Tensor unchecked_log_prob(const Distribution& distribution, const Tensor& value);

/// Whether a method at this value, which may be undefined, is large and plain enough for in_batches(). `cost` is the
/// number of elements that it works on for each member of the result.
bool suits_batches(const Family& family, const Tensor& value, int64_t cost);

/// The method's result, found a cache-sized part at a time by one replayed recording. suits_batches() is false within.
Tensor in_batches(const Distribution& distribution, const Tensor& value, int64_t cost, const Method& method);

}  // namespace credence::dist
