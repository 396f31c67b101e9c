#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <credence/core/random.h>
#include <credence/replay/primitives.h>

#include <utility>

#include "core/noise_source.h"

namespace credence {
namespace {

thread_local NoiseSource* noise_source = nullptr;

}  // namespace

void seed(uint64_t value) { at::manual_seed(value); }

at::Generator make_generator(uint64_t seed, at::Device device) {
  // The CPU engine keeps only the low 32 bits of its seed.
  if (device.is_cpu()) return at::detail::createCPUGenerator(seed ^ (seed >> 32U));
  at::Generator generator = at::globalContext().defaultGenerator(device).clone();
  generator.set_current_seed(seed);
  return generator;
}

Tensor normal_noise(const Tensor& like, const Generator& generator) {
  if (noise_source != nullptr) return noise_source->draw(NoiseSource::Kind::kNormal, like);
  return replay::normal_like(like, generator);
}

Tensor uniform_noise(const Tensor& like, const Generator& generator) {
  if (noise_source != nullptr) return noise_source->draw(NoiseSource::Kind::kUniform, like);
  return replay::uniform_like(like, generator);
}

bool has_noise_source() { return noise_source != nullptr; }

NoiseSource::NoiseSource() : previous_(std::exchange(noise_source, this)) {}

void NoiseSource::note_other_draw() {
  if (noise_source != nullptr) noise_source->draw(Kind::kOther, {});
}

NoiseSource::~NoiseSource() { noise_source = previous_; }

}  // namespace credence
