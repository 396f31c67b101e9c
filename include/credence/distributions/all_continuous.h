#pragma once

#include <credence/distributions/normal.h>
