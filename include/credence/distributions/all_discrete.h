#pragma once

#include <credence/distributions/bernoulli.h>
#include <credence/distributions/beta_binomial.h>
#include <credence/distributions/binomial.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/dirichlet_multinomial.h>
#include <credence/distributions/empirical.h>
#include <credence/distributions/finite_discrete.h>
#include <credence/distributions/geometric.h>
#include <credence/distributions/multinomial.h>
#include <credence/distributions/negative_binomial.h>
#include <credence/distributions/one_hot_categorical.h>
#include <credence/distributions/poisson.h>
#include <credence/distributions/relaxed_bernoulli.h>
#include <credence/distributions/relaxed_one_hot_categorical.h>
#include <credence/distributions/zipf.h>
