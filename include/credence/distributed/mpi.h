#pragma once

#include <credence/training/communicator.h>

#include <memory>

namespace credence {

/// All the processes that mpiexec started, for FitOptions().communicator(...); without mpiexec, this one alone.
///
/// It starts MPI, and ends it with the program, unless the program has started MPI itself. Every rank must call it,
/// and use it from one thread at a time. A rank that waits longer than `timeout` seconds for the others throws; the
/// default is 600, or what an earlier call gave.
std::shared_ptr<Communicator> mpi_world(std::optional<double> timeout = {});

}  // namespace credence
