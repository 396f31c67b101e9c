#pragma once

#include <credence/layers/dense_variational.h>
