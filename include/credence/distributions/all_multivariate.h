#pragma once

#include <credence/distributions/multivariate_normal_tril.h>
