#pragma once

namespace credence {

/// Whether a NoiseSource answers this thread's calls for noise, which a replay would not ask.
bool has_noise_source();

}  // namespace credence
