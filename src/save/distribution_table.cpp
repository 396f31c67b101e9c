#include <credence/distributions/all_combinators.h>
#include <credence/distributions/all_continuous.h>
#include <credence/distributions/all_discrete.h>
#include <credence/distributions/all_multivariate.h>
#include <credence/distributions/gaussian_process.h>
#include <credence/distributions/gaussian_process_regression_model.h>
#include <credence/mixtures/dynamic_mixture.h>
#include <credence/state_space/linear_gaussian_state_space.h>

#include "save/cursor.h"
#include "save/value_table.h"

namespace credence::saving {
namespace {

using DistributionTable = ValueTable<Distribution, Family>;

void add_plain_families(DistributionTable& table) {
  using namespace dist;
  table.plain<Bernoulli>("Bernoulli", "logits");
  table.plain<Beta>("Beta", "concentration1", "concentration0");
  table.plain<BetaBinomial>("BetaBinomial", "total_count", "concentration1", "concentration0");
  table.plain<Binomial>("Binomial", "total_count", "logits");
  table.plain<Categorical>("Categorical", "logits");
  table.plain<Cauchy>("Cauchy", "loc", "scale");
  table.plain<Chi>("Chi", "df");
  table.plain<Chi2>("Chi2", "df");
  table.plain<ContinuousBernoulli>("ContinuousBernoulli", "logits");
  table.plain<Deterministic>("Deterministic", "loc");
  table.plain<Dirichlet>("Dirichlet", "concentration");
  table.plain<DirichletMultinomial>("DirichletMultinomial", "total_count", "concentration");
  table.plain<DynamicMixture>("DynamicMixture", "body_concentration", "body_scale", "weight_loc", "weight_scale",
                              "tail_scale", "tail_concentration");
  table.plain<ExpGamma>("ExpGamma", "concentration", "rate");
  table.plain<ExpInverseGamma>("ExpInverseGamma", "concentration", "scale");
  table.plain<Exponential>("Exponential", "rate");
  table.plain<ExponentiallyModifiedGaussian>("ExponentiallyModifiedGaussian", "loc", "scale", "rate");
  table.plain<ExpRelaxedOneHotCategorical>("ExpRelaxedOneHotCategorical", "temperature", "logits");
  table.plain<FiniteDiscrete>("FiniteDiscrete", "outcomes", "logits");
  table.plain<FisherSnedecor>("FisherSnedecor", "df1", "df2");
  table.plain<Gamma>("Gamma", "concentration", "rate");
  table.plain<GeneralizedExtremeValue>("GeneralizedExtremeValue", "loc", "scale", "concentration");
  table.plain<GeneralizedNormal>("GeneralizedNormal", "loc", "scale", "power");
  table.plain<GeneralizedPareto>("GeneralizedPareto", "loc", "scale", "concentration");
  table.plain<Geometric>("Geometric", "logits");
  table.plain<Gumbel>("Gumbel", "loc", "scale");
  table.plain<HalfCauchy>("HalfCauchy", "loc", "scale");
  table.plain<HalfNormal>("HalfNormal", "scale");
  table.plain<HalfStudentT>("HalfStudentT", "df", "loc", "scale");
  table.plain<InverseGamma>("InverseGamma", "concentration", "scale");
  table.plain<InverseGaussian>("InverseGaussian", "loc", "concentration");
  table.plain<InverseWishartTriL>("InverseWishartTriL", "df", "scale_tril");
  table.plain<JohnsonSU>("JohnsonSU", "skewness", "tailweight", "loc", "scale");
  table.plain<Kumaraswamy>("Kumaraswamy", "concentration1", "concentration0");
  table.plain<Laplace>("Laplace", "loc", "scale");
  table.plain<Logistic>("Logistic", "loc", "scale");
  table.plain<LogitNormal>("LogitNormal", "loc", "scale");
  table.plain<LogLogistic>("LogLogistic", "loc", "scale");
  table.plain<LogNormal>("LogNormal", "loc", "scale");
  table.plain<MatrixNormal>("MatrixNormal", "loc", "scale_row", "scale_column");
  table.plain<Moyal>("Moyal", "loc", "scale");
  table.plain<Multinomial>("Multinomial", "total_count", "logits");
  table.plain<MultivariateNormalDiag>("MultivariateNormalDiag", "loc", "scale_diag");
  table.plain<MultivariateNormalDiagPlusLowRankCovariance>("MultivariateNormalDiagPlusLowRankCovariance", "loc",
                                                           "cov_diag_factor", "cov_perturb_factor");
  table.plain<MultivariateNormalTriL>("MultivariateNormalTriL", "loc", "scale_tril");
  table.plain<MultivariateStudentT>("MultivariateStudentT", "df", "loc", "scale_tril");
  table.plain<NegativeBinomial>("NegativeBinomial", "total_count", "logits");
  table.plain<Normal>("Normal", "loc", "scale");
  table.plain<OneHotCategorical>("OneHotCategorical", "logits");
  table.plain<OneHotCategoricalStraightThrough>("OneHotCategoricalStraightThrough", "logits");
  table.plain<Pareto>("Pareto", "concentration", "scale");
  table.plain<PERT>("PERT", "low", "peak", "high", "temperature");
  table.plain<Poisson>("Poisson", "rate");
  table.plain<PowerSpherical>("PowerSpherical", "mean_direction", "concentration");
  table.plain<RelaxedBernoulli>("RelaxedBernoulli", "temperature", "logits");
  table.plain<RelaxedOneHotCategorical>("RelaxedOneHotCategorical", "temperature", "logits");
  table.plain<SigmoidBeta>("SigmoidBeta", "concentration1", "concentration0");
  table.plain<SinhArcsinh>("SinhArcsinh", "loc", "scale", "skewness", "tailweight");
  table.plain<StudentT>("StudentT", "df", "loc", "scale");
  table.plain<Triangular>("Triangular", "low", "high", "peak");
  table.plain<TruncatedNormal>("TruncatedNormal", "loc", "scale", "low", "high");
  table.plain<Uniform>("Uniform", "low", "high");
  table.plain<VonMises>("VonMises", "loc", "concentration");
  table.plain<VonMisesFisher>("VonMisesFisher", "mean_direction", "concentration");
  table.plain<Weibull>("Weibull", "concentration", "scale");
  table.plain<WishartTriL>("WishartTriL", "df", "scale_tril");
  table.plain<Zipf>("Zipf", "power");
}

/// What it was computed from is gone, so it is saved as the normal that it is.
template <class T>
void add_computed_normal(DistributionTable& table) {
  table.add<T>(
      "MultivariateNormalTriL", {"loc", "scale_tril"},
      [](const T& v) { return std::make_tuple(v.loc(), v.scale_tril()); },
      [](const Tensor& loc, const Tensor& scale_tril) { return dist::MultivariateNormalTriL(loc, scale_tril); });
}

void add_other_families(DistributionTable& table) {
  using namespace dist;
  add_computed_normal<MultivariateNormalFullCovariance>(table);
  add_computed_normal<GaussianProcess>(table);
  add_computed_normal<GaussianProcessRegressionModel>(table);
  table.add<LKJ>("LKJ", {"dimension", "concentration"},
                 [](const auto& v) { return std::make_tuple(v.dimension(), v.concentration()); });
  table.add<CholeskyLKJ>("CholeskyLKJ", {"dimension", "concentration"},
                         [](const auto& v) { return std::make_tuple(v.dimension(), v.concentration()); });
  table.add<Censored>("Censored", {"base", "low", "high"},
                      [](const auto& v) { return std::make_tuple(v.base(), v.low(), v.high()); });
  table.add<Truncated>("Truncated", {"base", "low", "high"},
                       [](const auto& v) { return std::make_tuple(v.base(), v.low(), v.high()); });
  table.add<Independent>("Independent", {"base", "dims"},
                         [](const auto& v) { return std::make_tuple(v.base(), v.dims()); });
  table.add<Sample>("Sample", {"base", "sample_shape"},
                    [](const auto& v) { return std::make_tuple(v.base(), v.sample_shape()); });
  table.add<Transformed>("Transformed", {"base", "bijector"},
                         [](const auto& v) { return std::make_tuple(v.base(), v.bijector()); });
  table.add<ZeroInflated>("ZeroInflated", {"base", "logits"},
                          [](const auto& v) { return std::make_tuple(v.base(), v.logits()); });
  table.add<Empirical>("Empirical", {"samples", "event_ndims"}, [](const auto& v) {
    return std::make_tuple(v.samples(), static_cast<int64_t>(v.event_shape().size()));
  });
  table.add<SphericalUniform>(
      "SphericalUniform", {"dimension", "like"},
      [](const auto& v) { return std::make_tuple(v.dimension(), at::zeros(v.batch_shape(), v.options())); },
      [](int64_t dimension, const Tensor& like) {
        return SphericalUniform(dimension, like.sizes().vec(), like.options());
      });
  table.add<Mixture>(
      "Mixture", {"logits", "components"},
      [](const auto& v) { return std::make_tuple(v.weights().logits(), v.components()); },
      [](const Tensor& logits, const auto& components) { return Mixture(Categorical(logits), components); });
  table.add<MixtureSameFamily>(
      "MixtureSameFamily", {"logits", "components"},
      [](const auto& v) { return std::make_tuple(v.weights().logits(), v.components()); },
      [](const Tensor& logits, const auto& components) { return MixtureSameFamily(Categorical(logits), components); });
  table.add<HiddenMarkovModel>(
      "HiddenMarkovModel", {"initial_logits", "transition_logits", "observation", "num_steps"},
      [](const auto& v) {
        return std::make_tuple(v.initial().logits(), v.transition().logits(), v.observation(), v.num_steps());
      },
      [](const Tensor& initial, const Tensor& transition, const Distribution& observation, int64_t steps) {
        return HiddenMarkovModel(Categorical(initial), Categorical(transition), observation, steps);
      });
}

void add_state_space(DistributionTable& table) {
  using dist::LinearGaussianStateSpace;
  using Names = std::vector<std::string>;
  static constexpr std::array kKeys = {"transition",        "transition_covariance",
                                       "observation",       "observation_covariance",
                                       "transition_offset", "observation_offset"};
  table.add<LinearGaussianStateSpace>(
      "LinearGaussianStateSpace",
      {kKeys[0], kKeys[1], kKeys[2], kKeys[3], kKeys[4], kKeys[5], "per_step", "initial_mean", "initial_covariance",
       "initial_diffuse", "num_steps"},
      [](const LinearGaussianStateSpace& v) {
        const auto [t, q, z, h, c, d] = v.system();
        Names per_step;
        const auto* key = kKeys.begin();
        for (const auto* coefficient : {&t, &q, &z, &h, &c, &d}) {
          if (coefficient->varies) per_step.emplace_back(*key);
          ++key;
        }
        const auto [mean, covariance, diffuse] = v.initial();
        return std::make_tuple(t.values, q.values, z.values, h.values, c.values, d.values, per_step, mean, covariance,
                               diffuse, v.num_steps());
      },
      [](const Tensor& t, const Tensor& q, const Tensor& z, const Tensor& h, const Tensor& c, const Tensor& d,
         const Names& per_step, const Tensor& mean, const Tensor& covariance, const Tensor& diffuse, int64_t steps) {
        const auto of = [&](size_t key, const Tensor& values) {
          return std::ranges::count(per_step, kKeys[key]) > 0 ? state_space::per_step(values)
                                                              : state_space::Coefficient(values);
        };
        return LinearGaussianStateSpace({of(0, t), of(1, q), of(2, z), of(3, h), of(4, c), of(5, d)},
                                        {mean, covariance, diffuse}, steps);
      });
}

}  // namespace

Distribution blank(std::type_identity<Distribution> /*type*/) { return dist::Deterministic(0.0, Validate::kNo); }

void convey(Field& field, Distribution& value) {
  static const DistributionTable kTable = [] {
    DistributionTable table;
    add_plain_families(table);
    add_other_families(table);
    add_state_space(table);
    return table;
  }();
  if (!field.is_loading()) return kTable.write(field, value.family());
  value = kTable.read(field);
  field.cursor().reading->charge(value.batch_shape());
}

}  // namespace credence::saving
