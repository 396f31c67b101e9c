#pragma once

#include <credence/layers/gp.h>
