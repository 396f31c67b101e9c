#include "replay/fusion/kernel_source.h"

namespace credence::replay {

static_assert(KernelModule::kThreads == 256, "solve() and cholesky() lay their threads out for this");

std::string_view kernel_prelude() {
  return R"(
template <int kCount> struct Addresses { void* at[kCount]; };

// Max and Min keep a NaN.
struct Sum { template <class T> static __device__ T of(T a, T b) { return a + b; } };
struct Max { template <class T> static __device__ T of(T a, T b) { return a != a || a > b ? a : b; } };
struct Min { template <class T> static __device__ T of(T a, T b) { return a != a || a < b ? a : b; } };

// By reflection, the recurrence, and then the asymptotic series.
static __device__ __noinline__ double digamma(double x) {
  const double pi = 3.14159265358979323846;
  if (x == 0) return -1 / x;
  if (x < 0 && x == floor(x)) return log(x);
  double sum = x < 0 ? -pi / tan(pi * (x - rint(x))) : 0;
  for (x = x < 0 ? 1 - x : x; x < 12; ++x) sum -= 1 / x;
  const double s = 1 / (x * x);
  const double tail = 1. / 252 - s * (1. / 240 - s * (1. / 132 - s * 691 / 32760));
  return sum + log(x) - 0.5 / x - s * (1. / 12 - s * (1. / 120 - s * tail));
}

// Folds the values of kLanes threads, which are kGap apart, into the first of them.
template <class Op, unsigned kLanes, unsigned kGap, class T>
__device__ __forceinline__ T across_lanes(T* room, unsigned lane, T value) {
#pragma unroll
  for (unsigned half = kLanes / 2; half > 0; half /= 2) {
    if (half * kGap < 32) {
      value = Op::of(value, __shfl_xor_sync(~0u, value, half * kGap));
      continue;
    }
    if (lane >= half && lane < 2 * half) room[threadIdx.x] = value;
    __syncthreads();
    if (lane < half) value = Op::of(value, room[threadIdx.x + half * kGap]);
  }
  return value;
}

// Solves a x = b for lower triangular a. Each warp holds one right-hand side, and they share 32 columns of a at a time.
template <int kSize, bool kUnitDiagonal, bool kColumnMajor, class T, class A, class B, class X>
__device__ __forceinline__ void solve(T* room, A a, B b, X x) {
  constexpr int kPanels = (kSize + 31) / 32;
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  T rest[kPanels];
#pragma unroll
  for (int p = 0; p < kPanels; ++p) rest[p] = 32 * p + lane < kSize ? b(32 * p + lane, 0) : 0;
#pragma unroll
  for (int p = 0; p < kPanels; ++p) {
    if (p > 0) __syncthreads();
#pragma unroll
    for (int piece = 0; piece < 4 * (kPanels - p); ++piece) {
      const int across = 8 * (piece % 4) + warp;
      const int i = 32 * (piece / 4) + (kColumnMajor ? lane : across), j = kColumnMajor ? across : lane;
      room[33 * i + j] = j <= i && 32 * p + i < kSize ? a(32 * p + i, 32 * p + j) : 0;
    }
    __syncthreads();
    const T inverse = kUnitDiagonal ? 1 : 1 / room[34 * lane];
    const int columns = kSize - 32 * p < 32 ? kSize - 32 * p : 32;
#pragma unroll 4
    for (int j = 0; j < columns; ++j) {
      const T known = __shfl_sync(~0u, rest[p] * inverse, j);
      if (lane > j) rest[p] = fma(-room[33 * lane + j], known, rest[p]);
#pragma unroll
      for (int q = p + 1; q < kPanels; ++q) rest[q] = fma(-room[33 * (32 * (q - p) + lane) + j], known, rest[q]);
    }
    if (lane < columns) x(32 * p + lane, 0, rest[p] * inverse);
  }
}

// The threads are a square of side 16, which tiles the lower triangle and keeps it in registers. Gives LAPACK's code.
template <int kSize, class T, class A, class L>
__device__ __forceinline__ int cholesky(T* room, A a, L factor) {
  constexpr int kTiles = (kSize + 15) / 16;
  const int y = threadIdx.x % 16, x = threadIdx.x / 16;
  T own[kTiles][kTiles];
#pragma unroll
  for (int r = 0; r < kTiles; ++r) {
#pragma unroll
    for (int c = 0; c < kTiles; ++c) {
      const int i = 16 * r + y, j = 16 * c + x;
      own[r][c] = c <= r && j <= i && i < kSize ? a(i, j) : 0;
    }
  }
  int error = 0;
#pragma unroll
  for (int p = 0; p < kTiles; ++p) {
#pragma unroll 1
    for (int k = 0; k < 16 && 16 * p + k < kSize; ++k) {
      T* const column = room + k % 2 * 16 * kTiles;
#pragma unroll
      for (int r = p; r < kTiles; ++r) {
        if (x == k) column[16 * r + y] = own[r][p];
      }
      __syncthreads();
      const T pivot = column[16 * p + k];
      if (!(pivot > 0) && error == 0) error = 16 * p + k + 1;
      const T scale = rsqrt(pivot);
#pragma unroll
      for (int c = p; c < kTiles; ++c) {
        const T right = column[16 * c + x] * scale;
#pragma unroll
        for (int r = c; r < kTiles; ++r) {
          const T left = column[16 * r + y] * scale;
          if (c > p || x >= k) own[r][c] = c == p && x == k ? left : fma(-left, right, own[r][c]);
        }
      }
    }
  }
#pragma unroll
  for (int r = 0; r < kTiles; ++r) {
#pragma unroll
    for (int c = 0; c < kTiles; ++c) {
      const int i = 16 * r + y, j = 16 * c + x;
      if (i < kSize && j < kSize) factor(i, j, c <= r && j <= i ? own[r][c] : 0);
    }
  }
  return error;
}
)";
}

}  // namespace credence::replay
