#pragma once

#include <credence/layers/gp.h>
#include <credence/training/natural_gradient.h>
