#include "export/exporter.h"

#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/distributions/categorical.h>
#include <credence/distributions/deterministic.h>
#include <credence/distributions/independent.h>

#include "distributions/combining.h"
#include "export/fusions.h"
#include "export/module_builder.h"
#include "export/public_methods.h"
#include "export/shortcuts.h"
#include "prediction/moments.h"

namespace credence::script {
namespace {

TensorGroup rows_like(const TensorGroup& x, int64_t count) {
  return x.select(at::arange(count, at::kLong).remainder(x.rows()));
}

Distribution with_rows(const Distribution& head, const TensorGroup& x) {
  return head.batch_shape().empty() ? for_each_row(head, x.front()) : head;
}

std::vector<Tensor> distinct_tensors(const torch::nn::Module& model) {
  std::vector<Tensor> all;
  for (const Tensor& tensor : dist::joined(model.parameters(), model.buffers())) {
    if (std::ranges::none_of(all, [&](const Tensor& other) { return other.is_same(tensor); })) all.push_back(tensor);
  }
  return all;
}

void require_moments(const Distribution& head) {
  try {
    std::ignore = head.variance();
    if (!head.mean().isnan().all().item<bool>()) return;
  } catch (const std::invalid_argument& error) {
    throw Unexportable(fmt::format("forward needs a mean and a variance: {}", error.what()));
  }
  throw Unexportable(fmt::format("forward needs a mean and a variance, but the mean of {} is NaN", head.name()));
}

class Exporter {
 public:
  Exporter(const Model& model, const TensorGroup& x, const ExportOptions& options)
      : model_(model),
        weights_(distinct_tensors(*model)),
        x_(rows_like(x, 3)),
        predictor_(model, x_, options.samples(), options.seed()),
        y_(draw_targets(x_)),  // also makes the fixed draws
        builder_(y_.front().options()) {}

  torch::jit::Module build() {
    for (const Distribution& head : predictor_.run(x_)) require_moments(head);
    const size_t classifiers = class_probabilities(x_).size();
    add("forward", "_moments", x_, std::bind_front(&Exporter::moments, this));
    add("log_prob", "_log_prob", dist::joined(x_, y_), std::bind_front(&Exporter::log_prob, this));
    add("sample", "_draw", x_, std::bind_front(&Exporter::draw, this));
    if (classifiers > 0) add("probs", "_probs", x_, std::bind_front(&Exporter::class_probabilities, this));

    torch::jit::Module& module = builder_.module();
    module.register_attribute("samples", c10::IntType::get(), predictor_.samples());
    module.register_attribute("batch_size", c10::IntType::get(), batch_size_for({}, predictor_.samples()));
    module.define(
        public_methods({x_, y_, classifiers, predictor_.shares_draws_between_rows()}, y_.front().scalar_type()));
    return module;
  }

 private:
  TensorGroup draw_targets(const TensorGroup& x) {
    TensorGroup y;
    for (const Distribution& head : predictor_.run(x))
      y.push_back(with_rows(predictor_.mix(predictor_.by_draw(head)), x).sample().to(head.options()));
    return y;
  }

  TensorGroup moments(const TensorGroup& x) {
    TensorGroup all;
    for (const Distribution& head : predictor_.run(x)) {
      const auto [mean, variance] = mean_and_variance(predictor_, head);
      // A density's moments get their rows last, so that they can be precomputed.
      for (const Tensor& moment : {mean, variance}) {
        const bool has_rows = !head.batch_shape().empty();
        all.push_back(
            has_rows
                ? moment
                : with_rows(dist::Independent(dist::Deterministic(moment, Validate::kNo), moment.dim()), x).mean());
      }
    }
    return all;
  }

  TensorGroup log_prob(const TensorGroup& x_and_y) {
    const auto y = x_and_y.begin() + std::ssize(x_);
    return joint_log_prob(predictor_, predictor_.run(std::vector(x_and_y.begin(), y)), std::vector(y, x_and_y.end()));
  }

  [[nodiscard]] TensorGroup draw(const TensorGroup& x) const {
    const Pass pass(Pass::Purpose::kPredict);
    TensorGroup draws;
    for (const Distribution& head : model_(x)) draws.push_back(with_rows(head, x).sample());
    return draws;
  }

  /// For each head that gives labels, whose mean says little.
  TensorGroup class_probabilities(const TensorGroup& x) {
    TensorGroup all;
    for (const Distribution& head : predictor_.run(x)) {
      Distribution base = with_rows(head, x);
      while (base.is<dist::Independent>()) base = base.as<dist::Independent>().base();
      if (!base.is<dist::Categorical>()) continue;
      all.push_back(base.as<dist::Categorical>().probs().unflatten(0, {predictor_.samples(), -1}).mean(0));
    }
    return all;
  }

  /// Traces `body` as the method `traced`, which stands behind the public `method`, and checks it at other sizes.
  void add(std::string_view method, const std::string& traced, const TensorGroup& inputs, const Body& body) {
    Graph graph = trace(body, inputs, weights_);
    const Graph at_other_size = trace(body, rows_like(inputs, 4), weights_);
    refuse_frozen_rows(graph, at_other_size);
    multiply_short_sums(graph, at_other_size);
    skip_idle_operations(graph);
    precompute(graph);
    fuse_operations(graph);
    spare_copies(graph, y_.front().options());
    own_results(graph);
    reuse_memory(graph);
    refuse_own_operations(graph, method);
    builder_.add_method(traced, graph);
    for (const int64_t rows : {1, 5}) {
      const TensorGroup other = rows_like(inputs, rows);
      torch::jit::Stack stack{builder_.module()._ivalue()};
      for (const Tensor& input : other) stack.emplace_back(input);
      if (agree(run_without_noise(graph, stack), draws_noise(graph) ? traced_afresh(body, other) : body(other)))
        continue;
      throw Unexportable(fmt::format(
          "the exported {} differs from the model's at {} rows. It reads a size or a value into C++, which the trace "
          "keeps as a constant",
          method, rows));
    }
  }

  /// The model's own samplers are not ATen's, so draws can be compared only with those of another trace.
  [[nodiscard]] TensorGroup traced_afresh(const Body& body, const TensorGroup& inputs) const {
    Graph graph = trace(body, inputs, weights_);
    precompute(graph);
    return run_without_noise(graph, torch::jit::Stack(inputs.begin(), inputs.end()));
  }

  [[nodiscard]] bool agree(const TensorGroup& exported, const TensorGroup& own) const {
    const double tolerance = y_.front().scalar_type() == at::kDouble ? 1e-6 : 1e-2;
    return std::ranges::equal(exported, own, [&](const Tensor& a, const Tensor& b) {
      return a.sizes() == b.sizes() && at::allclose(a, b, tolerance, tolerance, /*equal_nan=*/true);
    });
  }

  const Model& model_;
  std::vector<Tensor> weights_;
  TensorGroup x_;
  Predictor predictor_;
  TensorGroup y_;
  ModuleBuilder builder_;
};

}  // namespace

torch::jit::Module to_module(const Model& model, const TensorGroup& x, const ExportOptions& options) {
  return Exporter(model, x, options).build();
}

}  // namespace credence::script
