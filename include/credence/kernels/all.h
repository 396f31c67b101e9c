#pragma once

#include <credence/kernels/combinations.h>
#include <credence/kernels/constant.h>
#include <credence/kernels/coregion.h>
#include <credence/kernels/dot_product.h>
#include <credence/kernels/kernel.h>
#include <credence/kernels/periodic.h>
#include <credence/kernels/stationary.h>
#include <credence/means/combinations.h>
#include <credence/means/means.h>
