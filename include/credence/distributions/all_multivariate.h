#pragma once

#include <credence/distributions/cholesky_lkj.h>
#include <credence/distributions/dirichlet.h>
#include <credence/distributions/gaussian_process.h>
#include <credence/distributions/gaussian_process_regression_model.h>
#include <credence/distributions/inverse_wishart_tril.h>
#include <credence/distributions/lkj.h>
#include <credence/distributions/matrix_normal.h>
#include <credence/distributions/multivariate_normal_diag.h>
#include <credence/distributions/multivariate_normal_diag_plus_low_rank_covariance.h>
#include <credence/distributions/multivariate_normal_full_covariance.h>
#include <credence/distributions/multivariate_normal_tril.h>
#include <credence/distributions/multivariate_student_t.h>
#include <credence/distributions/power_spherical.h>
#include <credence/distributions/spherical_uniform.h>
#include <credence/distributions/von_mises_fisher.h>
#include <credence/distributions/wishart_tril.h>
