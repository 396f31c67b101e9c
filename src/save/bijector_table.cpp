#include <credence/bijectors/all.h>
#include <credence/distributions/cumulative_distribution.h>

#include "save/value_table.h"

namespace credence::saving {
namespace {

ValueTable<Bijector, Transform> bijector_rows() {
  using namespace bijectors;
  ValueTable<Bijector, Transform> table;
  table.plain<Affine>("Affine", "shift", "scale");
  table.plain<Ascending>("Ascending");
  table.plain<CholeskyOuterProduct>("CholeskyOuterProduct");
  table.plain<CholeskyToCorrelation>("CholeskyToCorrelation");
  table.plain<CholeskyToInvCholesky>("CholeskyToInvCholesky");
  table.plain<CorrelationCholesky>("CorrelationCholesky");
  table.plain<Cumsum>("Cumsum");
  table.plain<Exp>("Exp");
  table.plain<Expm1>("Expm1");
  table.plain<FillTriangular>("FillTriangular");
  table.plain<FrechetCDF>("FrechetCDF", "loc", "scale", "concentration");
  table.plain<GumbelCDF>("GumbelCDF", "loc", "scale");
  table.plain<Identity>("Identity");
  table.plain<IteratedSigmoidCentered>("IteratedSigmoidCentered");
  table.plain<KumaraswamyCDF>("KumaraswamyCDF", "concentration1", "concentration0");
  table.plain<LeakyReLU>("LeakyReLU", "negative_slope");
  table.plain<Log>("Log");
  table.plain<Log1p>("Log1p");
  table.plain<MatrixInverseTriL>("MatrixInverseTriL");
  table.plain<NormalCDF>("NormalCDF");
  table.plain<Power>("Power", "power");
  table.plain<Reciprocal>("Reciprocal");
  table.plain<Scale>("Scale", "scale");
  table.plain<ScaleMatvecDiag>("ScaleMatvecDiag", "scale_diag");
  table.plain<ScaleMatvecTriL>("ScaleMatvecTriL", "scale_tril");
  table.plain<Shift>("Shift", "shift");
  table.plain<Sigmoid>("Sigmoid");
  table.plain<Sinh>("Sinh");
  table.plain<SinhArcsinh>("SinhArcsinh", "skewness", "tailweight");
  table.plain<SoftClip>("SoftClip", "low", "high", "hinge_softness");
  table.plain<SoftmaxCentered>("SoftmaxCentered");
  table.plain<Softplus>("Softplus");
  table.plain<Softsign>("Softsign");
  table.plain<Square>("Square");
  table.plain<Tanh>("Tanh");
  table.plain<TanhCorrelationCholesky>("TanhCorrelationCholesky");
  table.plain<WeibullCDF>("WeibullCDF", "scale", "concentration");
  table.add<Blockwise>("Blockwise", {"parts", "block_sizes"},
                       [](const auto& v) { return std::make_tuple(v.parts(), v.block_sizes()); });
  table.add<Chain>("Chain", {"parts"}, [](const auto& v) { return std::make_tuple(v.parts()); });
  table.add<CumulativeDistribution>("CumulativeDistribution", {"distribution"},
                                    [](const auto& v) { return std::make_tuple(v.distribution()); });
  table.add<DiscreteCosineTransform>("DiscreteCosineTransform", {"dct_type"},
                                     [](const auto& v) { return std::make_tuple(v.dct_type()); });
  table.add<FillScaleTriL>("FillScaleTriL", {"diagonal_shift"},
                           [](const auto& v) { return std::make_tuple(v.diagonal_shift()); });
  table.add<Independent>("Independent", {"bijector", "reinterpreted_batch_ndims"},
                         [](const auto& v) { return std::make_tuple(v.bijector(), v.reinterpreted_batch_ndims()); });
  table.add<Inverted>("Invert", {"bijector"}, [](const auto& v) { return std::make_tuple(v.bijector()); });
  table.add<Permute>("Permute", {"permutation"}, [](const auto& v) { return std::make_tuple(v.permutation()); });
  table.add<Reshape>("Reshape", {"event_shape_out", "event_shape_in"},
                     [](const auto& v) { return std::make_tuple(v.event_shape_out(), v.event_shape_in()); });
  table.add<Stack>("Stack", {"parts"}, [](const auto& v) { return std::make_tuple(v.parts()); });
  table.add<TransformDiagonal>("TransformDiagonal", {"diag_bijector"},
                               [](const auto& v) { return std::make_tuple(v.diag_bijector()); });
  table.add<Transpose>("Transpose", {"permutation"}, [](const auto& v) { return std::make_tuple(v.permutation()); });
  table.add<ScaleMatvecLU>("ScaleMatvecLU", {"lower_upper", "permutation"},
                           [](const auto& v) { return std::make_tuple(v.parameters().front(), v.permutation()); });
  return table;
}

}  // namespace

Bijector blank(std::type_identity<Bijector> /*type*/) { return bijectors::Identity(); }

void convey(Field& field, Bijector& value) {
  static const auto kTable = bijector_rows();
  if (!field.is_loading()) return kTable.write(field, value.transform());
  value = kTable.read(field);
}

}  // namespace credence::saving
