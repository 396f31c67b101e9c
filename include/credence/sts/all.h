#pragma once

#include <credence/sts/arima.h>
#include <credence/sts/regression.h>
#include <credence/sts/seasonal.h>
#include <credence/sts/sum.h>
#include <credence/sts/trend.h>
