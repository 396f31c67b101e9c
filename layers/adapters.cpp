#include <credence/core/error.h>
#include <credence/layers/adapters.h>

namespace credence::layers {

DistributionLambdaImpl::DistributionLambdaImpl(Function function, const ToTensor& to_tensor)
    : options(DistributionLambdaOptions().to_tensor(to_tensor)), function_(std::move(function)) {
  require(function_ != nullptr, "DistributionLambda: function is empty; it must make a distribution from a tensor");
}

SampleImpl::SampleImpl() = default;
Tensor SampleImpl::forward(const Distribution& input) { return Pass::current().sample(input); }

MeanImpl::MeanImpl() = default;
Tensor MeanImpl::forward(const Distribution& input) { return input.mean(); }

}  // namespace credence::layers
