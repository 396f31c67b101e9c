#pragma once

// Null unless LibTorch uses MKL. It returns the former count. NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] int MKL_Set_Num_Threads_Local(int threads);
