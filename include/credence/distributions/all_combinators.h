#pragma once

#include <credence/distributions/independent.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/transformed.h>
