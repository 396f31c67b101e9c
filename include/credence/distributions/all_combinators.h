#pragma once

#include <credence/distributions/censored.h>
#include <credence/distributions/hidden_markov_model.h>
#include <credence/distributions/independent.h>
#include <credence/distributions/mixture.h>
#include <credence/distributions/mixture_same_family.h>
#include <credence/distributions/normal_compound.h>
#include <credence/distributions/sample.h>
#include <credence/distributions/transformed.h>
#include <credence/distributions/truncated.h>
#include <credence/distributions/zero_inflated.h>
