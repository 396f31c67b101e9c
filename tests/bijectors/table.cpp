#include "bijectors/table.h"

#include <ATen/ATen.h>
#include <credence/bijectors/all.h>
#include <credence/distributions/cumulative_distribution.h>
#include <credence/distributions/normal.h>

#include <cmath>
#include <numbers>

namespace credence::test {

Tensor vec(const std::vector<double>& values) { return at::tensor(values, at::kDouble); }

Tensor mat(const std::vector<double>& values) { return vec(values).view({std::lround(std::sqrt(values.size())), -1}); }

namespace {

using namespace bijectors;
using std::exp;
using std::log;
using std::sqrt;
using Rows = std::vector<BijectorRow>;
using Noise = const Tensor&;

Tensor every_entry(const Tensor& event) { return event.flatten(); }

template <int kOffset>
Tensor triangle(const Tensor& event) {
  return event.masked_select(at::ones_like(event, at::kBool).tril(kOffset));
}

Tensor random_factor(Noise u) { return 0.5 * u.tril(-1) + at::diag_embed(at::exp(0.3 * u.diagonal(0, -2, -1))); }

const Space kReal{every_entry, [](Noise u) { return u; }};
// Where a steep cdf keeps clear of 0 and 1 in float32.
const Space kCentral{every_entry, [](Noise u) { return u.tanh(); }};
const Space kPositive{every_entry, [](Noise u) { return at::exp(0.4 * u); }};
const Space kUnit{every_entry, [](Noise u) { return 0.5 + 0.4 * u.tanh(); }};
const Space kSimplex{[](const Tensor& event) { return event.slice(0, 0, -1); }, [](Noise u) { return u.softmax(-1); }};
const Space kTriangle{triangle<0>, random_factor};
const Space kBelowDiagonal{triangle<-1>, [](Noise u) {
                             const Tensor rows = random_factor(u);
                             return rows / rows.square().sum(-1, true).sqrt();
                           }};

double soft(double x) { return std::log1p(exp(x)); }
double logistic(double x) { return 1 / (1 + exp(-x)); }

BijectorRow scalar(std::string name, Bijector bijector, double x, double y, Space domain = kReal,
                   const std::vector<double>& outside_range = {}, const std::vector<double>& outside_domain = {}) {
  return {std::move(name),
          std::move(bijector),
          number(x),
          number(y),
          domain,
          kReal,
          vec(outside_range).unbind(),
          vec(outside_domain).unbind()};
}

Rows scalar_rows() {
  const Inline cube([](const Tensor& x) { return x * x * x; }, [](const Tensor& y) { return y.pow(1.0 / 3); },
                    [](const Tensor& x) { return at::log(3 * x * x); });
  return {
      scalar("Identity", Identity(), 0.3, 0.3),
      scalar("Exp", Exp(), 0.3, exp(0.3), kReal, {-1, 0}),
      scalar("Softplus", Softplus(), 25, 25 + exp(-25), kReal, {-1, 0}),
      scalar("Sigmoid", Sigmoid(), -2, logistic(-2), kReal, {-1, 0, 1, 2}),
      scalar("Tanh", Tanh(), 0.3, std::tanh(0.3), kReal, {-2, 1, 2}),
      scalar("Shift", Shift(2), 0.3, 2.3),
      scalar("Scale", Scale(-3), 0.3, -0.9),
      scalar("Affine", Affine(2, -3), 0.3, 1.1),
      scalar("Log", Log(), 0.3, log(0.3), kPositive, {}, {-1, 0}),
      scalar("Expm1", Expm1(), 0.3, exp(0.3) - 1, kReal, {-2, -1}),
      scalar("Log1p", Log1p(), 0.3, log(1.3), kPositive, {}, {-2}),
      scalar("Square", Square(), 0.3, 0.09, kPositive, {-1}, {-1}),
      scalar("Power", Power(0.5), 0.09, 0.3, kPositive, {-1}, {-1}),
      scalar("NegativePower", Power(-2), 0.5, 4, kPositive, {-1, 0}, {-1}),
      scalar("Reciprocal", Reciprocal(), -4, -0.25, kReal, {0}, {0}),
      scalar("Softsign", Softsign(), -3, -0.75, kReal, {-2, 1, 2}),
      scalar("Sinh", Sinh(), 0.3, (exp(0.3) - exp(-0.3)) / 2),
      scalar("SinhArcsinh", SinhArcsinh(0.4, 1.5), 0.3,
             2 * std::sinh(1.5 * (std::asinh(0.3) + 0.4)) / std::sinh(1.5 * std::asinh(2))),
      scalar("SoftClip", SoftClip(-1, 2, 0.5), 0.3, 2 - (3 * soft(6 - soft(2.6)) / soft(6)), kReal, {-3, -1, 2, 3}),
      scalar("LeakyReLU", LeakyReLU(0.2), -3, -0.6),
      scalar("NormalCDF", NormalCDF(), 0.3, (1 + std::erf(0.3 / sqrt(2))) / 2, kReal, {-1, 0, 1, 2}),
      scalar("GumbelCDF", GumbelCDF(1, 2), 0.3, exp(-exp(0.35)), kReal, {-1, 0, 1, 2}),
      scalar("WeibullCDF", WeibullCDF(2, 0.5), 0.5, 1 - exp(-0.5), kPositive, {-1, 1, 2}, {-1}),
      scalar("WeibullCDFOfEvenPower", WeibullCDF(2, 2), 1, 1 - exp(-0.25), kPositive, {-1}, {-1}),
      scalar("FrechetCDF", FrechetCDF(-1, 2, 3), 3, exp(-0.125), kPositive, {-1, 1, 2}, {-2}),
      scalar("KumaraswamyCDF", KumaraswamyCDF(2, 3), 0.5, 37.0 / 64, kUnit, {-1, 2}, {-0.5, 2}),
      scalar("CumulativeDistribution", CumulativeDistribution(dist::Normal(1, 2)), 0.3,
             (1 + std::erf(-0.35 / sqrt(2))) / 2, kCentral, {-1, 0, 1, 2}),
      scalar("Chain", Chain({Shift(1), Exp(), Scale(2)}), 0.3, 1 + exp(0.6), kCentral, {0}),
      scalar("Invert", Invert(Square()), 0.09, 0.3, kPositive, {-1}, {-1}),
      scalar("InvertTwice", Invert(Invert(Exp())), 0.3, exp(0.3)),
      scalar("Inline", cube, 2, 8, kPositive),
  };
}

Rows vector_rows() {
  const Tensor x = vec({1, 2, 3});
  const Tensor cosines = vec({2 * sqrt(3), -sqrt(2), 0});
  const double first = logistic(1 - log(2));
  const std::vector<Tensor> off_simplex = {vec({0.2, 0.2, 0.2}), vec({-0.1, 0.6, 0.5}), vec({0, 0.5, 0.5})};
  // Parameters in float32 leave both dtypes as they are.
  const Tensor matrix = mat({2, 1, -1, 0.5, -3, 2, 1, 0.25, 4}).to(at::kFloat);
  return {
      {"SoftmaxCentered", SoftmaxCentered(), vec({log(2), log(5)}), vec({0.25, 0.625, 0.125}), kReal, kSimplex,
       off_simplex},
      {"InvertedSoftmaxCentered", Invert(SoftmaxCentered()), vec({0.25, 0.625, 0.125}), vec({log(2), log(5)}), kSimplex,
       kReal},
      {"IteratedSigmoidCentered", IteratedSigmoidCentered(), vec({1, -2}),
       vec({first, (1 - first) * logistic(-2), (1 - first) * logistic(2)}), kReal, kSimplex, off_simplex},
      {"Ascending", Ascending(), vec({-1, 0, log(2)}), vec({-1, 0, 2}), kReal, kReal, {vec({0, 2, 1}), vec({0, 0, 1})}},
      {"Cumsum", Cumsum(), x, vec({1, 3, 6}), kReal, kReal},
      {"Permute", Permute({2, 0, 1}), x, vec({3, 1, 2}), kReal, kReal},
      {"ScaleMatvecDiag", ScaleMatvecDiag(matrix[0]), x, vec({2, 2, -3}), kReal, kReal},
      {"ScaleMatvecTriL", ScaleMatvecTriL(matrix), x, vec({2, -5.5, 13.5}), kReal, kReal},
      // U x = (1, 0, 12), and L U x = (1, 0.5, 13).
      {"ScaleMatvecLU", ScaleMatvecLU(matrix, at::tensor({2, 0, 1}, at::kLong)), x, vec({0.5, 13, 1}), kReal, kReal},
      {"CosineType2", DiscreteCosineTransform(), x, cosines, kReal, kReal},
      {"CosineType3", DiscreteCosineTransform(3), cosines, x, kReal, kReal},
      {"Independent", bijectors::Independent(Exp(), 1), x, vec({exp(1), exp(2), exp(3)}), kReal, kReal},
      {"Blockwise",
       Blockwise({Exp(), Cumsum(), SoftmaxCentered()}, {2, 2, 1}),
       vec({0, 1, 2, 3, log(3)}),
       vec({1, exp(1), 2, 5, 0.75, 0.25}),
       kReal,
       kSimplex,
       {vec({1, 1, 1, 1, 1, 1})}},
      {"Stack", Stack({Exp(), Scale(2), Sinh()}), x, vec({exp(1), 4, std::sinh(3)}), kReal, kReal, {vec({-1, 0, 0})}},
  };
}

Rows matrix_rows() {
  const Tensor full = mat({1, 2, 3, 4});
  const Tensor factor = mat({2, 0, 0, 1, 1, 0, -1, 2, 4});
  const Tensor unit_rows = mat({1, 0, 0, 0.6, 0.8, 0, 2.0 / 7, -3.0 / 7, 6.0 / 7});
  const Tensor negative = mat({1, 0, 0.6, -0.8});
  const Tensor upper = mat({0.8, 0.6, 0, 1});
  const Tensor indefinite = mat({1, 2, 2, 1});
  const Tensor lopsided = mat({1, 0.2, 0.5, 1});
  const std::vector<Tensor> not_unit_rows = {negative, upper, mat({1, 0, 1, 1})};
  const Tensor counting = at::arange(12, at::kDouble);
  const double ln2 = std::numbers::ln2;
  return {
      {"Reshape", Reshape({2, 2}, {4}), vec({1, 2, 3, 4}), full, kReal, kReal},
      {"ReshapeOfNumber", Reshape({1, 1}, {}), number(3), mat({3}), kReal, kReal},
      {"Transpose", Transpose({2, 0, 1}), counting.view({2, 3, 2}),
       vec({0, 2, 4, 6, 8, 10, 1, 3, 5, 7, 9, 11}).view({2, 2, 3}), kReal, kReal},
      {"FillTriangular", FillTriangular(), vec({2, 1, 1, -1, 2, 4}), factor, kReal, kTriangle, {full}},
      {"FillScaleTriL",
       FillScaleTriL(0.5),
       vec({1, 2, 0}),
       mat({soft(1) + 0.5, 0, 2, ln2 + 0.5}),
       kReal,
       kTriangle,
       {full, negative}},
      {"ChainOfRanks", Chain({FillScaleTriL(0), Scale(2)}), vec({0.5, 1, 0}), mat({soft(1), 0, 2, ln2}), kReal,
       kTriangle},
      {"ChainEndingInNumbers", Chain({Scale(3), Reshape({2, 2}, {4}), Cumsum()}), vec({1, 1, 1, 1}), 3 * full, kReal,
       kReal},
      {"TransformDiagonal", TransformDiagonal(Exp()), full, mat({exp(1), 2, 3, exp(4)}), kReal, kReal, {negative}},
      {"TransformDiagonalAsVector", TransformDiagonal(Ascending()), full, mat({1, 2, 3, 1 + exp(4)}), kReal, kReal},
      {"StackOfVectors", Stack({Cumsum(), Ascending()}), full, mat({1, 3, 3, 3 + exp(4)}), kReal, kReal},
      {"CorrelationCholesky", CorrelationCholesky(), vec({0.75, 1.0 / 3, -0.5}), unit_rows, kReal, kBelowDiagonal,
       not_unit_rows},
      {"TanhCorrelationCholesky", TanhCorrelationCholesky(), vec({0.6, 2.0 / 7, -3 / sqrt(45)}).atanh(), unit_rows,
       kReal, kBelowDiagonal, not_unit_rows},
      {"CholeskyToCorrelation",
       CholeskyToCorrelation(),
       unit_rows,
       mat({1, 0.6, 2.0 / 7, 0.6, 1, -1.2 / 7, 2.0 / 7, -1.2 / 7, 1}),
       kBelowDiagonal,
       kBelowDiagonal,
       {indefinite, lopsided, mat({2, 0, 0, 1})},
       not_unit_rows},
      {"CholeskyOuterProduct",
       CholeskyOuterProduct(),
       factor,
       mat({4, 2, -2, 2, 2, 1, -2, 1, 21}),
       kTriangle,
       kTriangle,
       {indefinite, lopsided, mat({0, 0, 0, 0})},
       {negative, upper}},
      // L L' = [[1, 0.75], [0.75, 1.5625]], whose inverse is [[1.5625, -0.75], [-0.75, 1]].
      {"CholeskyToInvCholesky",
       CholeskyToInvCholesky(),
       mat({1, 0, 0, 0.75, 1, 0, 0, 0, 2}),
       mat({1.25, 0, 0, -0.6, 0.8, 0, 0, 0, 0.5}),
       kTriangle,
       kTriangle,
       {negative, upper},
       {negative, upper}},
      {"MatrixInverseTriL",
       MatrixInverseTriL(),
       factor,
       mat({0.5, 0, 0, -0.5, 1, 0, 0.375, -0.5, 0.25}),
       kTriangle,
       kTriangle,
       {upper, mat({1, 0, 1, 0})},
       {upper}},
      {"ChainToPositiveDefinite",
       Chain({CholeskyOuterProduct(), TransformDiagonal(Exp()), FillTriangular()}),
       vec({ln2, 1, 0}),
       mat({4, 2, 2, 2}),
       kCentral,
       kTriangle,
       {indefinite}},
  };
}

}  // namespace

std::vector<BijectorRow> bijector_table() {
  Rows table;
  for (const Rows& rows : {scalar_rows(), vector_rows(), matrix_rows()}) {
    table.insert(table.end(), rows.begin(), rows.end());
  }
  return table;
}

}  // namespace credence::test
