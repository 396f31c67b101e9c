#include "export/series_exporter.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>

#include "export/module_builder.h"
#include "export/public_methods.h"
#include "model/series.h"
#include "prediction/moments.h"
#include "state_space/formulas.h"
#include "sts/forecast.h"

namespace credence::script {
namespace {

// A trace cannot loop over the steps, so only _effect() is traced. It gives each step's loading and offset. The buffers
// start with one dimension for the draws, through the layers and of the parameters, and then any dimension of series.
// They are float64 whatever the model is, since variances may cancel.
constexpr const char* kSeriesMethods = R"(
def _by_draw(self, x: Tensor):
    assert x.size(0) > 0, "x has no rows; it needs one for each step ahead"
    loading, offset = self._effect(x)
    loading = loading.type_as(self.transition)
    mean = self.state_mean
    covariance = self.state_covariance
    means: List[Tensor] = []
    variances: List[Tensor] = []
    for step in range(x.size(0)):
        row = loading.select(-2, step).unsqueeze(-2)
        means.append((row @ mean).squeeze(-1).squeeze(-1) + offset.select(-1, step))
        variances.append((row @ covariance @ row.transpose(-1, -2)).squeeze(-1).squeeze(-1))
        mean = self.transition @ mean + self.drift
        covariance = self.transition @ covariance @ self.transition.transpose(-1, -2) + self.covariance
    return torch.stack(means), torch.stack(variances) + self.noise_variance

def forward(self, x: Tensor):
    x = self._input_0(x, x)
    means, variances = self._by_draw(x)
    mean = means.mean(1)
    variance = (variances + (means - mean.unsqueeze(1)).square()).mean(1)
    return mean.type_as(self.like), variance.type_as(self.like)

def log_prob(self, x: Tensor, y: Tensor) -> Tensor:
    x = self._input_0(x, x)
    means, variances = self._by_draw(x)
    gaps = self._target_0(y, x).unsqueeze(1) - means
    each = -0.5 * (gaps.square() / variances + (6.283185307179586 * variances).log())
    each = each.reshape([x.size(0), self.samples, means.size(1) // self.samples, -1])
    each = (each.logsumexp(2) - torch.log(float(each.size(2)))).sum(-1)
    return (each.logsumexp(1) - torch.log(float(self.samples))).type_as(self.like)

def sample(self, x: Tensor, n: int):
    x = self._input_0(x, x)
    assert n > 0 and x.size(0) > 0, "n is {} and x has {} rows; both must be positive".format(n, x.size(0))
    loading, offset = self._effect(x)
    loading = loading.type_as(self.transition)
    chosen = torch.randint(self.transition.size(0), [n], dtype=4, device=self.like.device)
    transition = self.transition.index_select(0, chosen)
    drift = self.drift.index_select(0, chosen)
    root = self.root.index_select(0, chosen)
    scale = self.noise_variance.index_select(0, chosen).sqrt()
    state = self.state_mean.index_select(0, chosen)
    state = state + self.state_root.index_select(0, chosen) @ torch.randn_like(state)
    values: List[Tensor] = []
    for step in range(x.size(0)):
        signal = (loading.select(-2, step).index_select(0, chosen) * state.squeeze(-1)).sum(-1)
        values.append(signal + offset.select(-1, step).index_select(0, chosen) + scale * torch.randn_like(scale))
        state = transition @ state + drift + root @ torch.randn_like(state)
    return torch.stack(values, 1).type_as(self.like)
)";

constexpr const char* kForecastMethod = R"(
def forecast(self, steps: int):
    assert steps > 0, "steps is {{}}; it must be positive".format(steps)
    row: List[int] = {}
    return self.forward(self.like.new_zeros([steps] + row))
)";

class SeriesExporter {
 public:
  SeriesExporter(const Model& model, const sts::SumImpl& sum, const TensorGroup& x, const ExportOptions& options)
      : model_(model),
        sum_(sum),
        like_(sum.series().options()),
        x_(x),
        predictor_(model, x, options.samples(), options.seed()),
        outlook_(sum, past_steps(), future_steps(x.narrow(0, 1))),
        own_dtype_(sts::Structure(sum), sum.draws(), like_),
        batch_(concatenate({predictor_.samples(), sum.draws().begin()->second.size(0)}, sts::batch_of(sum))),
        builder_(like_) {}

  torch::jit::Module build() {
    if (predictor_.run(x_).size() > 1) throw Unexportable("a time series layer must make the model's only head");
    const Body body = std::bind_front(&SeriesExporter::effect, this);
    const std::vector<Tensor> weights = distinct_parameters(*model_).values();
    Graph graph = trace(body, rows(3), weights);
    refuse_frozen_rows(graph, trace(body, rows(4), weights));
    precompute(graph);
    refuse_own_operations(graph, "forward");
    builder_.add_method("_effect", graph);
    add_buffers();

    torch::jit::Module& module = builder_.module();
    module.register_attribute("samples", c10::IntType::get(), predictor_.samples());
    const Tensor y = sum_.series().narrow(0, 0, 1);
    module.define(
        argument_checks({x_, y, 0, false}, y.scalar_type()) + kSeriesMethods +
        (sum_.reads_regressors() ? "" : fmt::format(fmt::runtime(kForecastMethod), x_.front().sizes().slice(1))));
    for (const int64_t count : {1, 5}) check(module, rows(count));
    return module;
  }

 private:
  [[nodiscard]] TensorGroup rows(int64_t count) const { return x_.select(at::arange(count).remainder(x_.rows())); }

  /// What reaches the series layer, for each draw through the layers in front.
  Tensor input_for(const TensorGroup& x) {
    return Recall::overhear([&] { predictor_.run(x); });
  }

  sts::Steps past_steps() {
    const bool has_inputs = sum_.past_inputs().numel() > 0;
    const Tensor input = has_inputs ? input_for(sum_.past_inputs().to(x_.front().options())) : sum_.regressors();
    return {at::arange(sum_.series().size(0), like_),
            sts::regressors_by_copy(sum_, input, has_inputs ? predictor_.samples() : 1)};
  }

  sts::Steps future_steps(const TensorGroup& x) {
    const Tensor ones = at::ones_like(math::sum_last(x.front(), x.front().dim() - 1), like_);
    return {ones.cumsum(0) + (sum_.series().size(0) - 1),
            sts::regressors_by_copy(sum_, input_for(x), predictor_.samples())};
  }

  /// The loadings [draws, ..., steps, states] and the offsets [draws, ..., steps].
  TensorGroup effect(const TensorGroup& x) {
    const sts::Steps steps = future_steps(x);
    const sts::Effect total = own_dtype_.effect(steps);
    const Tensor zeros = at::zeros(concatenate(batch_, {1}), like_) + at::zeros_like(steps.index);
    return {(total.loading + zeros.unsqueeze(-1)).flatten(0, 1),
            (total.offset.defined() ? total.offset + zeros : zeros).flatten(0, 1)};
  }

  void add_buffers() {
    const sts::Dynamics& dynamics = outlook_.assembly.dynamics();
    const int64_t states = dynamics.transition.size(-1);
    const auto each = [&](const Tensor& given, const Shape& own) {
      return (given.defined() ? given : at::zeros({}, dynamics.transition.options()))
          .expand(concatenate(batch_, own))
          .flatten(0, 1)
          .clone(at::MemoryFormat::Contiguous);
    };
    torch::jit::Module& module = builder_.module();
    const Tensor covariance = each(dynamics.covariance, {states, states});
    const Tensor state_covariance = each(outlook_.state.covariance, {states, states});
    module.register_buffer("transition", each(dynamics.transition, {states, states}));
    module.register_buffer("drift", each(dynamics.drift, {states}).unsqueeze(-1));
    module.register_buffer("covariance", covariance);
    module.register_buffer("root", state_space::covariance_root(covariance));
    module.register_buffer("noise_variance", each(outlook_.assembly.noise_variance(), {}));
    module.register_buffer("state_mean", each(outlook_.state.mean, {states}).unsqueeze(-1));
    module.register_buffer("state_covariance", state_covariance);
    module.register_buffer("state_root", state_space::covariance_root(state_covariance));
  }

  void check(torch::jit::Module& module, const TensorGroup& x) {
    const auto [mean, variance] = mean_and_variance(predictor_, predictor_.run(x).front());
    const c10::IValue exported = module.forward({x.front()});
    const auto agrees = [&](size_t index, const Tensor& own, const Tensor& size) {
      const Tensor other = exported.toTupleRef().elements()[index].toTensor();
      const double tolerance = like_.dtype() == at::kDouble ? 1e-6 : 1e-2;
      return other.sizes() == own.sizes() && ((other - own).abs() <= tolerance * size).all().item<bool>();
    };
    if (agrees(0, mean, mean.abs() + variance.sqrt()) && agrees(1, variance, variance)) return;
    throw Unexportable(fmt::format(
        "the exported forecast differs from the model's at {} steps. It reads a size or a value into C++, which the "
        "trace keeps as a constant",
        x.rows()));
  }

  const Model& model_;
  const sts::SumImpl& sum_;
  at::TensorOptions like_;
  TensorGroup x_;
  Predictor predictor_;
  sts::Outlook outlook_;
  sts::Assembly own_dtype_;  // for the effects
  Shape batch_;              // the draws through the layers, those of the parameters, and any series
  ModuleBuilder builder_;
};

}  // namespace

torch::jit::Module to_series_module(const Model& model, const TensorGroup& x, const ExportOptions& options) {
  const auto* sum = dynamic_cast<const sts::SumImpl*>(series_layer(*model));
  if (sum == nullptr) throw Unexportable("of time series layers, only sts::Sum can be exported");
  return SeriesExporter(model, *sum, x, options).build();
}

}  // namespace credence::script
