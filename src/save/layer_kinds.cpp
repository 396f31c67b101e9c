#include <credence/layers/adapters.h>
#include <credence/layers/all_distribution_layers.h>
#include <credence/layers/all_gp.h>
#include <credence/layers/all_likelihoods.h>
#include <credence/layers/all_variational.h>
#include <credence/layers/dense.h>
#include <credence/layers/flow.h>
#include <credence/layers/gaussian_mixture.h>
#include <credence/layers/latent_variable.h>
#include <credence/layers/random_fourier_features.h>
#include <credence/layers/sequential.h>
#include <credence/layers/standardize.h>

#include "save/kinds.h"

namespace credence::saving {
namespace {

void visit_to_tensor(Field& f, layers::ToTensor& to_tensor) {
  using layers::ToTensor;
  ToTensor::Kind kind = to_tensor.kind();
  f.choice("to_tensor", kind, {{"sample", ToTensor::kSample}, {"mean", ToTensor::kMean}, {"mode", ToTensor::kMode}});
  to_tensor = kind;
}

void visit_event(Field& f, layers::EventOptions& o) {
  f("event_shape", o.event_shape());
  visit_to_tensor(f, o.to_tensor());
}

void visit_weights(Field& f, layers::WeightOptions& o) {
  using layers::Estimator;
  using layers::WeightPosterior;
  f("bias", o.bias());
  f("initial_scale", o.initial_scale());
  f("posterior_model", o.posterior_model());
  f("prior", o.prior());
  f("prior_model", o.prior_model());
  f.choice("estimator", o.estimator(),
           {{"auto", Estimator::kAuto},
            {"reparameterization", Estimator::kReparameterization},
            {"local_reparameterization", Estimator::kLocalReparameterization},
            {"flipout", Estimator::kFlipout}});
  f.choice("posterior", o.posterior(),
           {{"mean_field", WeightPosterior::kMeanField}, {"full_covariance", WeightPosterior::kFullCovariance}});
}

void visit_conv_variational(Field& f, layers::ConvVariationalOptions& o) {
  f("out_channels", o.out_channels());
  f("kernel_size", o.kernel_size().sizes);
  f("stride", o.stride().sizes);
  f("padding", o.padding().sizes);
  f("same_padding", o.padding().is_same);
  f("dilation", o.dilation().sizes);
  f("groups", o.groups());
  f("dimensions", o.dimensions());
  visit_weights(f, o);
}

void visit_gp(Field& f, layers::GPOptions& o) {
  f("outputs", o.outputs());
  f("narrow_to_inputs", o.narrow_to_inputs());
  f("inducing", o.inducing());
  f("inducing_points", o.inducing_points());
  f("separate_inducing", o.separate_inducing());
  f("kernel", o.kernel());
  f("kernels", o.kernels());
  f("latents", o.latents());
  f("mixing", o.mixing());
  f("mean", o.mean());
  f("jitter", o.jitter());
  f("initial_scale", o.initial_scale());
  f("whiten", o.whiten());
  f("diagonal", o.diagonal());
  f("full_covariance", o.full_covariance());
  f("features", o.features());
}

/// With the kernels that it has, in place of the recipe for them. A mean that was left out stays so.
layers::GPOptions present_options(const layers::GPImpl& gp) {
  layers::GPOptions options = gp.options;
  options.kernel(nullptr).kernels({}).separate_kernels(false);
  if (gp.kernels.size() == 1) options.kernel(gp.kernel);
  if (gp.kernels.size() > 1) options.kernels().assign(gp.kernels.begin(), gp.kernels.end());
  if (options.mean() != nullptr) options.mean(gp.mean);
  return options;
}

Kind sequential_kind() {
  return kind_of<SequentialImpl>(
      "layers.Sequential", std::vector<Stage>(), [](Field& f, auto& stages) { f("layers", stages); },
      [](const SequentialImpl& chain) { return chain.stages(); },
      [](const std::vector<Stage>& stages) {
        auto chain = std::make_shared<SequentialImpl>();
        for (const Stage& stage : stages) chain->push_back(stage);
        return chain;
      });
}

Kind kl_divergence_kind() {
  using layers::KLDivergenceImpl;
  using Priors = std::pair<std::optional<Distribution>, std::optional<Stage>>;
  return kind_of<KLDivergenceImpl>(
      "layers.KLDivergence", Priors(),
      [](Field& f, Priors& o) {
        f("prior", o.first);
        f("prior_model", o.second);
      },
      [](const KLDivergenceImpl& layer) { return Priors(layer.options.prior(), layer.prior_model()); },
      [](const Priors& o) {
        auto layer = o.second ? std::make_shared<KLDivergenceImpl>(*o.second) : std::make_shared<KLDivergenceImpl>();
        layer->options.prior(o.first);
        return layer;
      });
}

/// A mixture that makes its own component from the event's shape.
template <class M>
Kind event_mixture_kind(const char* name) {
  using Options = std::pair<int64_t, layers::EventOptions>;
  return kind_of<M>(
      name, Options(0, Shape()),
      [](Field& f, Options& o) {
        f("components", o.first);
        visit_event(f, o.second);
      },
      [](const M& layer) {
        auto event = dynamic_cast<const layers::EventLayer&>(*layer.options.component().module()).options;
        return Options(layer.options.components(), event.to_tensor(layer.options.to_tensor()));
      },
      [](const Options& o) {
        if constexpr (std::same_as<M, layers::CategoricalMixtureOfOneHotCategoricalImpl>) {
          return std::make_shared<M>(o.second, o.first);
        } else {
          return std::make_shared<M>(o.first, o.second);
        }
      });
}

}  // namespace

std::vector<Kind> layer_kinds() {
  using namespace layers;
  const auto units = [](Field& f, auto& o) { f("dim", o.dim()); };
  const auto flow = [](Field& f, auto& o) {
    f("steps", o.steps());
    f("conditional", o.conditional());
    f("size", o.size());
  };
  const auto concentration = [](Field& f, auto& o) {
    f("concentration", o.concentration());
    f("trainable", o.trainable());
    f("per_output", o.per_output());
  };
  return {
      sequential_kind(),
      kind_of<SampleImpl>("layers.Sample"),
      kind_of<MeanImpl>("layers.Mean"),
      kind_of<DenseImpl>("layers.Dense", DenseOptions(0),
                         [](Field& f, auto& o) {
                           f("units", o.units());
                           f("bias", o.bias());
                         }),
      kind_of<StandardizeImpl>("layers.Standardize", StandardizeOptions(), units),
      kind_of<DestandardizeImpl>("layers.Destandardize", StandardizeOptions(), units),
      kind_of<VariableImpl>("layers.Variable", VariableOptions(0),
                            [](Field& f, auto& o) {
                              f("shape", o.shape());
                              f("start", o.start());
                              f("start_stddev", o.start_stddev());
                              f("for_each_row", o.for_each_row());
                            }),
      kind_of<LatentVariableImpl>("layers.LatentVariable", LatentVariableOptions(0),
                                  [](Field& f, auto& o) {
                                    f("size", o.size());
                                    f("prior", o.prior());
                                    f("encoder", o.encoder());
                                    f("keep_input", o.keep_input());
                                  }),
      kl_divergence_kind(),
      kind_of<GPImpl>("layers.GP", GPOptions(0), visit_gp, present_options,
                      [](const GPOptions& o) { return std::make_shared<GPImpl>(o); }),
      kind_of<RandomFourierFeaturesImpl>("layers.RandomFourierFeatures", RandomFourierFeaturesOptions(0),
                                         [](Field& f, auto& o) {
                                           f("count", o.count());
                                           f("kernel", o.kernel());
                                         }),
      kind_of<DenseVariationalImpl>("layers.DenseVariational", DenseVariationalOptions(0),
                                    [](Field& f, auto& o) {
                                      f("units", o.units());
                                      visit_weights(f, o);
                                    }),
      kind_of<ConvVariationalImpl>("layers.ConvVariational", ConvVariationalOptions(0, 0), visit_conv_variational),
      kind_of<NormalPriorImpl>("layers.NormalPrior", NormalPriorOptions(),
                               [](Field& f, auto& o) {
                                 f("scale", o.scale());
                                 f("trainable_mean", o.trainable_mean());
                                 f("per_input", o.per_input());
                               }),
      kind_of<FlowImpl>("layers.Flow", FlowOptions(), flow),
      kind_of<PosteriorFlowImpl>("layers.PosteriorFlow", FlowOptions(), flow),
      kind_of<GaussianMixtureImpl>("layers.GaussianMixture", GaussianMixtureOptions(0),
                                   [](Field& f, auto& o) {
                                     f("components", o.components());
                                     f.choice("covariance", o.covariance(),
                                              {{"diagonal", Covariance::kDiagonal}, {"full", Covariance::kFull}});
                                   }),

      kind_of<IndependentNormalImpl>("layers.IndependentNormal", EventOptions(0), visit_event),
      kind_of<IndependentLogisticImpl>("layers.IndependentLogistic", EventOptions(0), visit_event),
      kind_of<IndependentBernoulliImpl>("layers.IndependentBernoulli", EventOptions(0), visit_event),
      kind_of<IndependentPoissonImpl>("layers.IndependentPoisson", EventOptions(0), visit_event),
      kind_of<MultivariateNormalTriLImpl>("layers.MultivariateNormalTriL", EventOptions(0), visit_event),
      kind_of<OneHotCategoricalImpl>("layers.OneHotCategorical", EventOptions(0), visit_event),
      kind_of<CategoricalImpl>("layers.Categorical", CategoricalOptions(0),
                               [](Field& f, auto& o) {
                                 f("classes", o.classes());
                                 visit_to_tensor(f, o.to_tensor());
                               }),
      kind_of<MixtureSameFamilyImpl>("layers.MixtureSameFamily", MixtureOptions(0, blank(std::type_identity<Stage>())),
                                     [](Field& f, auto& o) {
                                       f("components", o.components());
                                       f("component", o.component());
                                       visit_to_tensor(f, o.to_tensor());
                                     }),
      event_mixture_kind<MixtureNormalImpl>("layers.MixtureNormal"),
      event_mixture_kind<MixtureLogisticImpl>("layers.MixtureLogistic"),
      event_mixture_kind<CategoricalMixtureOfOneHotCategoricalImpl>("layers.CategoricalMixtureOfOneHotCategorical"),

      kind_of<GaussianLikelihoodImpl>("layers.GaussianLikelihood", GaussianLikelihoodOptions(),
                                      [](Field& f, auto& o) {
                                        f("variance", o.variance());
                                        f("trainable", o.trainable());
                                        f("per_output", o.per_output());
                                      }),
      kind_of<HeteroscedasticLikelihoodImpl>("layers.HeteroscedasticLikelihood"),
      kind_of<StudentTLikelihoodImpl>("layers.StudentTLikelihood", StudentTLikelihoodOptions(),
                                      [](Field& f, auto& o) {
                                        f("df", o.df());
                                        f("scale", o.scale());
                                        f("trainable", o.trainable());
                                        f("per_output", o.per_output());
                                      }),
      kind_of<GammaLikelihoodImpl>("layers.GammaLikelihood", ConcentrationOptions(), concentration),
      kind_of<BetaLikelihoodImpl>("layers.BetaLikelihood", ConcentrationOptions(), concentration),
      kind_of<BernoulliLikelihoodImpl>(
          "layers.BernoulliLikelihood", BernoulliLikelihoodOptions(),
          [](Field& f, auto& o) { f.choice("link", o.link(), {{"probit", Link::kProbit}, {"logit", Link::kLogit}}); }),
      kind_of<SoftmaxLikelihoodImpl>("layers.SoftmaxLikelihood"),
      kind_of<PoissonLikelihoodImpl>("layers.PoissonLikelihood"),
      kind_of<OrdinalLikelihoodImpl>("layers.OrdinalLikelihood", OrdinalLikelihoodOptions(),
                                     [](Field& f, auto& o) {
                                       f("classes", o.classes());
                                       f("trainable", o.trainable());
                                     }),
  };
}

}  // namespace credence::saving
