#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/export/torchscript.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

#include <random>

#include "model/data.h"
#include "model/evaluation_mode.h"
#include "prediction/predictor.h"
#include "replay/checkpoint.h"

namespace credence {
namespace {

namespace jit = torch::jit;

// Traced methods take only tensors and cannot branch, so these scripted ones stand in front. Only numbers are
// formatted into the text.
constexpr const char* kPublicMethods = R"(
def _input(self, x: Tensor) -> Tensor:
    if x.dim() == 1 and {takes_column}:
        x = x.unsqueeze(1)
    row: List[int] = {input_row}
    assert x.dim() > 0 and x.shape[1:] == row, "x has shape {{}}; each row must have shape {{}}".format(x.shape, row)
    return x.to(self.input_like.dtype)

def forward(self, x: Tensor) -> Tuple[Tensor, Tensor]:
    return self._moments(self._input(x))

def log_prob(self, x: Tensor, y: Tensor) -> Tensor:
    x = self._input(x)
    row: List[int] = {output_row}
    shape = [x.size(0)] + row
    fits = y.shape == shape or y.shape + [1] == shape or y.shape == shape + [1]
    assert fits, "y has shape {{}}; it must have shape {{}}".format(y.shape, shape)
    return self._log_prob(x, y.reshape(shape).to(self.output_like.dtype))

def sample(self, x: Tensor, n: int) -> Tensor:
    x = self._input(x)
    assert n > 0, "n is {{}}; it must be positive".format(n)
    if {shares_draws}:
        return torch.stack([self._draw(x) for _ in range(n)])
    return self._draw(x.expand([n] + x.shape).flatten(0, 1)).unflatten(0, [n, x.size(0)])
)";

/// Each node's kind, with its value if it is a constant that could be a size.
std::vector<std::pair<c10::Symbol, std::optional<int64_t>>> outline(const jit::Graph& graph) {
  std::vector<std::pair<c10::Symbol, std::optional<int64_t>>> nodes;
  for (const jit::Node* node : graph.nodes()) {
    const bool is_int = node->kind() == jit::prim::Constant && node->hasAttribute(jit::attr::value) &&
                        node->kindOf(jit::attr::value) == jit::AttributeKind::i;
    nodes.emplace_back(node->kind(), is_int ? std::optional(node->i(jit::attr::value)) : std::nullopt);
  }
  return nodes;
}

/// Running a trace at a size that it has frozen can corrupt memory, so two traces are compared first.
void refuse_frozen_rows(const jit::Graph& graph, const jit::Graph& at_other_size) {
  const auto first = outline(graph);
  const auto second = outline(at_other_size);
  const auto kind = [](const auto& node) { return node.first; };
  require(
      first == second || !std::ranges::equal(first, second, {}, kind, kind),
      "a layer reads the number of rows into C++, and the trace would keep it as a constant. A recurrent layer does "
      "so unless it is given a first state made from its input, as with zeros_like");
}

class Exporter {
 public:
  Exporter(const Sequential& model, const Tensor& x, const ExportOptions& options)
      : model_(model), example_(rows_like(x, 3)), predictor_(model, example_, options.samples(), options.seed()) {}

  jit::Module build() {
    const Distribution example_output = predictive(example_);  // also makes the fixed draws
    const Tensor y = example_output.mean();
    add_tensors();
    module_.register_buffer("input_like", at::empty({0}, example_.options()));
    module_.register_buffer("output_like", at::empty({0}, y.options()));
    module_.register_attribute("training", c10::BoolType::get(), false);
    module_.register_attribute("samples", c10::IntType::get(), predictor_.samples());

    add_traced("_moments", {example_}, [&](const jit::Stack& in) {
      const Distribution p = predictive(in[0].toTensor());
      return c10::ivalue::Tuple::create(p.mean().contiguous(), p.variance().contiguous());
    });
    add_traced("_log_prob", {example_, y}, [&](const jit::Stack& in) {
      return predictor_.mix(predictor_.components(in[0].toTensor())).log_prob(in[1].toTensor());
    });
    add_traced("_draw", {example_}, [&](const jit::Stack& in) {
      Pass pass(Pass::Purpose::kPredict);
      return with_rows(model_->run(in[0].toTensor(), {}), in[0].toTensor()).sample();
    });
    const auto python = [](bool flag) { return flag ? "True" : "False"; };
    module_.define(fmt::format(fmt::runtime(kPublicMethods), fmt::arg("input_row", example_.sizes().slice(1)),
                               fmt::arg("output_row", y.sizes().slice(1)),
                               fmt::arg("takes_column", python(example_.dim() == 2 && example_.size(1) == 1)),
                               fmt::arg("shares_draws", python(predictor_.shares_draws_between_rows()))));
    for (const auto& [name, tensor] : tensors_) module_.setattr(name, tensor.detach().clone());
    for (const int64_t rows : {1, 5}) check(rows_like(example_, rows));
    return module_;
  }

 private:
  static Tensor rows_like(const Tensor& x, int64_t count) {
    return x.index_select(0, at::arange(count, x.options().dtype(at::kLong)).remainder(x.size(0)));
  }

  [[nodiscard]] Distribution with_rows(const Distribution& output, const Tensor& x) const {
    return predictor_.is_density() ? for_each_row(output, x) : output;
  }

  Distribution predictive(const Tensor& x) { return with_rows(predictor_.mix(predictor_.components(x)), x); }

  /// The tracer finds the model's tensors among the module's attributes. Their names are ours, not the user's.
  void add_tensors() {
    for (const auto& tensors : {model_->parameters(), model_->buffers()}) {
      for (const Tensor& tensor : tensors) {
        if (std::ranges::any_of(tensors_, [&](const auto& entry) { return entry.second.is_same(tensor); })) continue;
        tensors_.emplace_back(fmt::format("tensor_{}", tensors_.size()), tensor);
        module_.register_buffer(tensors_.back().first, tensor);
      }
    }
  }

  using Body = std::function<c10::IValue(const jit::Stack&)>;

  std::shared_ptr<jit::Graph> trace(const std::vector<Tensor>& inputs, const Body& body) {
    const auto no_name = [](const at::Tensor&) { return std::string(); };
    const auto run = [&](const jit::Stack& in) { return jit::Stack{body(in)}; };
    return jit::tracer::trace(jit::Stack(inputs.begin(), inputs.end()), run, no_name, /*strict=*/false,
                              /*force_outplace=*/false, &module_)
        .first->graph;
  }

  void add_traced(const std::string& name, std::vector<Tensor> inputs, const Body& body) {
    const std::shared_ptr<jit::Graph> graph = trace(inputs, body);
    for (const jit::Node* node : graph->nodes()) {
      require(!std::string_view(node->kind().toQualString()).starts_with("credence::"),
              "the model uses one of Credence's own special functions or samplers, such as a gamma draw");
    }
    for (Tensor& input : inputs) input = rows_like(input, 4);
    refuse_frozen_rows(*graph, *trace(inputs, body));
    const c10::QualifiedName method(*module_.type()->name(), name);
    module_.type()->addMethod(module_._ivalue()->compilation_unit()->create_function(method, graph));
  }

  void check(const Tensor& x) {
    const jit::GraphOptimizerEnabledGuard unoptimized(false);
    const Distribution expected = predictive(x);
    const Tensor y = expected.sample().to(expected.options());
    const double tolerance = y.scalar_type() == at::kDouble ? 1e-6 : 1e-2;
    const auto compare = [&](const char* what, const Tensor& exported, const Tensor& own) {
      if (exported.sizes() == own.sizes() && at::allclose(exported, own, tolerance, tolerance, /*equal_nan=*/true))
        return;
      refuse(
          "the exported {} differs from the model's at {} rows. A layer reads a size or a value into C++, which the "
          "trace keeps as a constant, or draws noise that cannot be fixed",
          what, x.size(0));
    };
    const auto moments = module_.forward({x}).toTuple();
    compare("mean", moments->elements()[0].toTensor(), expected.mean());
    compare("variance", moments->elements()[1].toTensor(), expected.variance());
    compare("log_prob", module_.run_method("log_prob", x, y).toTensor(), expected.log_prob(y));
  }

  Sequential model_;
  Tensor example_;
  Predictor predictor_;
  jit::Module module_{"__torch__.credence.Model"};
  std::vector<std::pair<std::string, Tensor>> tensors_;
};

void save_whole(const jit::Module& module, const std::filesystem::path& path) {
  std::filesystem::path partial = path;
  partial += fmt::format(".{:08x}.partial", std::random_device()());
  try {
    module.save(partial.string());
    std::filesystem::rename(partial, path);
  } catch (const std::exception& error) {
    std::error_code ignored;
    std::filesystem::remove(partial, ignored);
    const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
    throw std::runtime_error(fmt::format("export_torchscript: cannot write {}: {}", path.string(),
                                         from_torch != nullptr ? from_torch->what_without_backtrace() : error.what()));
  }
}

}  // namespace

void ExportFunction::operator()(const Sequential& model, const Tensor& x, const std::filesystem::path& path,
                                const ExportOptions& options) const {
  require(options.samples() > 0, "export_torchscript: samples is {}; it must be positive", options.samples());
  check_data("export_torchscript", "x", x, *model);
  require_built("export_torchscript", model);
  const c10::InferenceMode traceable(false);
  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(*model.ptr());
  // Tracing runs the draws, which must not disturb a seeded program.
  replay::Checkpoint generators;
  generators.track(replay::resolve({}));
  std::optional<jit::Module> module;
  try {
    module = Exporter(model, input_for_model(*model, x.detach().slice(0, 0, 3)), options).build();
  } catch (const c10::Error& error) {
    refuse("export_torchscript: {}", error.what_without_backtrace());
  } catch (const std::exception& error) {
    refuse("export_torchscript: {}", error.what());
  }
  generators.restore();
  save_whole(*module, path);
}

}  // namespace credence
