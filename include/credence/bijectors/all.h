#pragma once

// Every bijector but CumulativeDistribution, which is in <credence/distributions/cumulative_distribution.h>.
#include <credence/bijectors/bijector.h>
#include <credence/bijectors/blockwise.h>
#include <credence/bijectors/cdfs.h>
#include <credence/bijectors/chain.h>
#include <credence/bijectors/cholesky_outer_product.h>
#include <credence/bijectors/cholesky_to_inv_cholesky.h>
#include <credence/bijectors/correlation_cholesky.h>
#include <credence/bijectors/cumulative.h>
#include <credence/bijectors/discrete_cosine_transform.h>
#include <credence/bijectors/elementwise.h>
#include <credence/bijectors/fill_scale_tril.h>
#include <credence/bijectors/independent.h>
#include <credence/bijectors/inline.h>
#include <credence/bijectors/invert.h>
#include <credence/bijectors/iterated_sigmoid_centered.h>
#include <credence/bijectors/permute.h>
#include <credence/bijectors/pure_transform.h>
#include <credence/bijectors/reshape.h>
#include <credence/bijectors/scalar_maps.h>
#include <credence/bijectors/scalar_transform.h>
#include <credence/bijectors/scale_matvec.h>
#include <credence/bijectors/softmax_centered.h>
#include <credence/bijectors/transform_diagonal.h>
#include <credence/bijectors/triangular.h>
