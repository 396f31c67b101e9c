#include <credence/core/error.h>
#include <credence/mcmc/kernel.h>

#include <algorithm>

namespace credence::mcmc {
namespace {

class CycleKernel final : public Kernel {
 public:
  CycleKernel(const std::vector<Sampler>& samplers, const Context& context) {
    for (const Sampler& sampler : samplers) kernels_.push_back(sampler.make(context));
  }

  Info step(State& state, ScalarRandom& random) override {
    Info info;
    for (const auto& kernel : kernels_) info.append(kernel->step(state, random));
    return info;
  }

  void warm_up(State& state, ScalarRandom& random) override {
    for (const auto& kernel : kernels_) kernel->warm_up(state, random);
  }

  [[nodiscard]] bool is_tuning() const override { return std::ranges::any_of(kernels_, &Kernel::is_tuning); }

 private:
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace

Sampler cycle(std::vector<Sampler> samplers) {
  require(!samplers.empty(), "cycle: there are no samplers, but there must be at least one");
  Evaluator::Wanted wanted{.gradient = false};
  for (const Sampler& sampler : samplers) {
    require(sampler.make != nullptr, "cycle: a sampler's `make` is empty, but must give a kernel");
    wanted.gradient |= sampler.wanted.gradient;
    wanted.tempering |= sampler.wanted.tempering;
  }
  return {.make = [all = std::move(samplers)](
                      const Context& context) { return std::make_unique<CycleKernel>(all, context); },
          .wanted = wanted};
}

}  // namespace credence::mcmc
