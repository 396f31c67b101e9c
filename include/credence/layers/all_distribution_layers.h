#pragma once

#include <credence/layers/adapters.h>
#include <credence/layers/distribution_layers.h>
#include <credence/layers/kl_divergence.h>
#include <credence/layers/mixture_layers.h>
#include <credence/layers/variable.h>
