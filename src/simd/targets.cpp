namespace credence::simd {}
