#pragma once

#include <credence/layers/conv_variational.h>
#include <credence/layers/dense_variational.h>
#include <credence/layers/normal_prior.h>
