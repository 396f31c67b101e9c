#pragma once

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <omp.h>

#include "core/mkl_threads.h"

namespace credence::mcmc {

/// While one lives, this thread's tensor operations run on it alone and without autograd. Parallel linear algebra
/// rounds differently on each number of threads, and a chain would magnify that.
class SerialAlgebra {
 public:
  SerialAlgebra() : threads_(at::get_num_threads()) {
    omp_set_num_threads(1);
    if (MKL_Set_Num_Threads_Local != nullptr) mkl_threads_ = MKL_Set_Num_Threads_Local(1);
  }
  SerialAlgebra(const SerialAlgebra&) = delete;
  SerialAlgebra& operator=(const SerialAlgebra&) = delete;
  ~SerialAlgebra() {
    omp_set_num_threads(threads_);
    if (MKL_Set_Num_Threads_Local != nullptr) MKL_Set_Num_Threads_Local(mkl_threads_);
  }

 private:
  c10::InferenceMode no_autograd_;
  int threads_;
  int mkl_threads_ = 0;
};

}  // namespace credence::mcmc
