#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/export/torchscript.h>
#include <credence/math/functions.h>
#include <credence/parameters/modules.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/csrc/jit/runtime/graph_executor.h>

#include <random>

#include "distributions/combining.h"
#include "export/public_methods.h"
#include "model/data.h"
#include "model/evaluation_mode.h"
#include "prediction/moments.h"
#include "replay/checkpoint.h"

namespace credence {
namespace {

namespace jit = torch::jit;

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
  Exporter(const Model& model, const TensorGroup& x, const ExportOptions& options)
      : model_(model), example_(rows_like(x, 3)), predictor_(model, example_, options.samples(), options.seed()) {}

  jit::Module build() {
    const TensorGroup y = draw_targets(example_);  // also makes the fixed draws
    add_tensors();
    for (const auto& [prefix, group] : {std::pair("x", &std::as_const(example_)), std::pair("y", &y)}) {
      for (size_t i = 0; i < group->size(); ++i)
        module_.register_buffer(fmt::format("{}_like_{}", prefix, i), at::empty({0}, (*group)[i].options()));
    }
    module_.register_attribute("training", c10::BoolType::get(), false);
    module_.register_attribute("samples", c10::IntType::get(), predictor_.samples());

    add_traced("_moments", example_, [&](const TensorGroup& in) { return moments(in); });
    add_traced("_log_prob", dist::joined(example_, y), [&](const TensorGroup& in) {
      const auto split = in.begin() + std::ssize(example_);
      return log_prob(std::vector(in.begin(), split), std::vector(split, in.end()));
    });
    add_traced("_draw", example_, [&](const TensorGroup& in) {
      Pass pass(Pass::Purpose::kPredict);
      TensorGroup draws;
      for (const Distribution& head : model_(in)) draws.push_back(with_rows(head, in).sample());
      return draws;
    });
    module_.define(public_methods(example_, y, predictor_.shares_draws_between_rows()));
    for (const auto& [name, tensor] : tensors_) module_.setattr(name, tensor.detach().clone());
    for (const int64_t rows : {1, 5}) check(rows_like(example_, rows));
    return module_;
  }

 private:
  static TensorGroup rows_like(const TensorGroup& x, int64_t count) {
    return x.select(at::arange(count, at::kLong).remainder(x.rows()));
  }

  static Distribution with_rows(const Distribution& head, const TensorGroup& x) {
    return head.batch_shape().empty() ? for_each_row(head, x.front()) : head;
  }

  TensorGroup draw_targets(const TensorGroup& x) {
    TensorGroup y;
    for (const Distribution& head : predictor_.run(x))
      y.push_back(with_rows(predictor_.mix(predictor_.by_draw(head)), x).sample().to(head.options()));
    return y;
  }

  TensorGroup moments(const TensorGroup& x) {
    TensorGroup all;
    for (const Distribution& head : predictor_.run(x)) {
      const auto [mean, variance] = mean_and_variance(predictor_, with_rows(head, x));
      all.insert(all.end(), {mean.contiguous(), variance.contiguous()});
    }
    return all;
  }

  Tensor log_prob(const TensorGroup& x, const TensorGroup& y) {
    Tensor joint;
    const std::vector<Distribution> heads = predictor_.run(x);
    for (size_t i = 0; i < heads.size(); ++i) {
      const Tensor each = one_event_for_each_row(heads[i]).log_prob(math::repeat_rows(y[i], predictor_.samples()));
      joint = i == 0 ? each : joint + each;
    }
    return predictor_.mix_log_prob(joint);
  }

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

  using Body = std::function<TensorGroup(const TensorGroup&)>;

  /// The graph gives a tuple.
  std::shared_ptr<jit::Graph> trace(const TensorGroup& inputs, const Body& body) {
    const auto no_name = [](const at::Tensor&) { return std::string(); };
    const auto run = [&](const jit::Stack& stack) {
      TensorGroup in;
      for (const c10::IValue& value : stack) in.push_back(value.toTensor());
      const TensorGroup out = body(in);
      return jit::Stack{c10::ivalue::Tuple::create(std::vector<c10::IValue>(out.begin(), out.end()))};
    };
    return jit::tracer::trace(jit::Stack(inputs.begin(), inputs.end()), run, no_name, /*strict=*/false,
                              /*force_outplace=*/false, &module_)
        .first->graph;
  }

  void add_traced(const std::string& name, const TensorGroup& inputs, const Body& body) {
    const std::shared_ptr<jit::Graph> graph = trace(inputs, body);
    for (const jit::Node* node : graph->nodes()) {
      require(!std::string_view(node->kind().toQualString()).starts_with("credence::"),
              "the model uses one of Credence's own special functions or samplers, such as a gamma draw");
    }
    refuse_frozen_rows(*graph, *trace(rows_like(inputs, 4), body));
    const c10::QualifiedName method(*module_.type()->name(), name);
    module_.type()->addMethod(module_._ivalue()->compilation_unit()->create_function(method, graph));
  }

  void check(const TensorGroup& x) {
    const jit::GraphOptimizerEnabledGuard unoptimized(false);
    const TensorGroup y = draw_targets(x);
    const double tolerance = y.front().scalar_type() == at::kDouble ? 1e-6 : 1e-2;
    const auto compare = [&](const char* what, const Tensor& exported, const Tensor& own) {
      if (exported.sizes() == own.sizes() && at::allclose(exported, own, tolerance, tolerance, /*equal_nan=*/true))
        return;
      refuse(
          "the exported {} differs from the model's at {} rows. A layer reads a size or a value into C++, which the "
          "trace keeps as a constant, or draws noise that cannot be fixed",
          what, x.rows());
    };
    jit::Stack arguments(x.begin(), x.end());
    const auto exported = module_.forward(arguments).toTuple();
    const TensorGroup own = moments(x);
    for (size_t i = 0; i < own.size(); ++i)
      compare(i % 2 == 0 ? "mean" : "variance", exported->elements()[i].toTensor(), own[i]);
    arguments.insert(arguments.end(), y.begin(), y.end());
    compare("log_prob", module_.get_method("log_prob")(arguments).toTensor(), log_prob(x, y));
  }

  const Model& model_;
  TensorGroup example_;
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

void ExportFunction::operator()(const Model& model, const TensorGroup& x, const std::filesystem::path& path,
                                const ExportOptions& options) const {
  check_prediction("export_torchscript", model, x, PredictOptions().samples(options.samples()));
  const c10::InferenceMode traceable(false);
  const at::NoGradGuard no_grad;
  const EvaluationMode evaluation(model.module());
  // Tracing runs the draws, which must not disturb a seeded program.
  replay::Checkpoint generators;
  generators.track(replay::resolve({}));
  std::optional<jit::Module> module;
  try {
    module = Exporter(model, input_for_model(model, x.narrow(0, std::min<int64_t>(x.rows(), 3)).map(&Tensor::detach)),
                      options)
                 .build();
  } catch (const c10::Error& error) {
    refuse("export_torchscript: {}", error.what_without_backtrace());
  } catch (const std::exception& error) {
    refuse("export_torchscript: {}", error.what());
  }
  generators.restore();
  save_whole(*module, path);
}

}  // namespace credence
