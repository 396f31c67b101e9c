#include <credence/sts/all.h>

#include "save/kinds.h"

namespace credence::saving {

std::vector<Kind> sts_kinds() {
  using namespace sts;
  const auto columns = [](Field& f, auto& o) { f("columns", o.columns()); };
  return {
      kind_of<SumImpl>("sts.Sum", SumOptions(Components()),
                       [](Field& f, auto& o) {
                         f("components", o.components());
                         f("observation_noise", o.observation_noise());
                       }),
      kind_of<LocalLevelImpl>("sts.LocalLevel"),
      kind_of<LocalLinearTrendImpl>("sts.LocalLinearTrend"),
      kind_of<SemiLocalLinearTrendImpl>("sts.SemiLocalLinearTrend"),
      kind_of<SeasonalImpl>("sts.Seasonal", SeasonalOptions(0),
                            [](Field& f, auto& o) {
                              f("seasons", o.seasons());
                              f("steps_per_season", o.steps_per_season());
                              f("drift", o.drift());
                            }),
      kind_of<SmoothSeasonalImpl>("sts.SmoothSeasonal", SmoothSeasonalOptions(0, 0),
                                  [](Field& f, auto& o) {
                                    f("period", o.period());
                                    f("harmonics", o.harmonics());
                                    f("drift", o.drift());
                                  }),
      kind_of<ArimaImpl>("sts.Arima", ArimaOptions(0, 0, 0),
                         [](Field& f, auto& o) {
                           f("ar", o.ar());
                           f("differences", o.differences());
                           f("ma", o.ma());
                           f("seasonal_ar", o.seasonal_ar());
                           f("seasonal_differences", o.seasonal_differences());
                           f("seasonal_ma", o.seasonal_ma());
                           f("period", o.period());
                           f("constant", o.constant());
                         }),
      kind_of<RegressionImpl>("sts.Regression", RegressionOptions(), columns),
      kind_of<SparseRegressionImpl>("sts.SparseRegression", RegressionOptions(), columns),
      kind_of<DynamicRegressionImpl>("sts.DynamicRegression", DynamicRegressionOptions(),
                                     [](Field& f, auto& o) {
                                       f("columns", o.columns());
                                       f("diffuse", o.diffuse());
                                     }),
  };
}

}  // namespace credence::saving
