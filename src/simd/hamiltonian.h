#pragma once

#include <cstdint>

// The vector arithmetic of Hamiltonian Monte Carlo. Every array is padded with zeros to a multiple of kPhasePadding.
namespace credence::simd {

inline constexpr int64_t kPhasePadding = 8;
inline constexpr int64_t kRankPadding = 4;

/// The matrix A = diag(scales) (I + U' diag(stretches) U), where U has orthonormal rows.
struct Scaling {
  int64_t size = 0;
  int64_t rank = 0;  // padded to a multiple of kRankPadding
  const double* scales = nullptr;
  const double* directions = nullptr;  // U, [rank, size]
  const double* stretches = nullptr;
};

/// Each coordinate x is centre + y + skew (sqrt(y^2 + width^2) - width) for a straight one, y. Far from the centre its
/// slope is 1 - skew on the left, and 1 + skew on the right. No skew is beyond 0.9, and no width is zero.
struct Bending {
  int64_t size = 0;
  const double* centres = nullptr;
  const double* widths = nullptr;
  const double* skews = nullptr;
};

/// A point of phase space. Its momentum is standard normal, and its velocity A times that.
struct Phase {
  double* position;
  double* gradient;
  double* momentum;
  double* force;  // A' gradient
};

/// The momenta at both ends of a piece of trajectory, and the sum of all along it.
struct Segment {
  double* first;
  double* last;
  double* sum;
};

/// position += step A direction. It overwrites `direction`.
void displace(const Scaling& scaling, double* direction, double step, double* position);

/// A leapfrog step up to where it needs the new gradient: a kick, then a drift. It overwrites the force.
void begin_leapfrog(const Scaling& scaling, const Phase& phase, double kick, double drift);

/// The second kick, which gives the kinetic energy. The gradient may lie where the force does.
double end_leapfrog(const Scaling& scaling, const Phase& phase, double kick);

/// From straight coordinates, and to them.
void bend(const Bending& bending, const double* y, double* x);
void straighten(const Bending& bending, const double* x, double* y);

/// Turns the gradient of the log density of x into that of y, and gives the second log density less the first.
double straighten_gradient(const Bending& bending, const double* y, const double* x_gradient, double* y_gradient);

/// Appends `next` to `segment`. True if there is a U-turn in the whole, or in either with the other's nearest point.
bool join_turns(int64_t size, const Segment& segment, const Segment& next);

}  // namespace credence::simd
