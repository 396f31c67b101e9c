// Does nothing, so its time is that of loading and unloading LibTorch.
#include <ATen/Parallel.h>

int main() { return at::in_parallel_region() ? 1 : 0; }
