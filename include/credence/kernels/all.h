#pragma once

#include <credence/kernels/kernel.h>
#include <credence/kernels/stationary.h>
#include <credence/means/means.h>
