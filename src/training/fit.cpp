#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/core/random.h>
#include <credence/replay/primitives.h>
#include <credence/training/fit.h>
#include <credence/training/natural_gradient.h>
#include <torch/optim/adam.h>

#include "model/data.h"
#include "model/series.h"
#include "training/state.h"
#include "training/trainer.h"

namespace credence {
namespace {

void check_options(const FitOptions& options) {
  for (const auto& [name, value] :
       {std::pair("epochs", options.epochs().value_or(1)), std::pair("batch_size", options.batch_size()),
        std::pair("samples", options.samples()), std::pair("importance_samples", options.importance_samples()),
        std::pair("validation_samples", options.validation_samples())}) {
    require(value > 0, "fit: {} is {}; it must be positive", name, value);
  }
  for (const auto& [name, value] :
       {std::pair("learning_rate", options.learning_rate()), std::pair("clip_value", options.clip_value()),
        std::pair("clip_norm", options.clip_norm())}) {
    require_positive("fit", name, value.value_or(1));
  }
  check_kl_weight(options.kl_weight());
  const double split = options.validation_split();
  require(split >= 0 && split < 1, "fit: validation_split is {}; it must lie in [0, 1)", split);
  require(split == 0 || !options.validation(), "fit: validation_split is {}, but validation data were given", split);
}

/// One call of fit(), with its optimizer or else a new Adam.
class Call {
 public:
  Call(const Model& model, torch::optim::Optimizer* optimizer, const FitOptions& options, Team* team)
      : model_(model), optimizer_(optimizer), options_(options), start_{.team = team} {
    check_options(options);
    require(optimizer == nullptr || !options.learning_rate(),
            "fit: learning_rate is {}, but an optimizer was given; set the rate on the optimizer",
            options.learning_rate().value_or(0));
    require(!options.clip_value() || dynamic_cast<NaturalGradient*>(optimizer) == nullptr,
            "fit: clip_value is {}, which would distort the curvature that NaturalGradient reads; use clip_norm",
            options.clip_value().value_or(0));
    if (optimizer == nullptr)
      optimizer_ = &adam_.emplace(distinct_parameters(*model).values(), options.learning_rate().value_or(0.005));
    open_store();
    if (team != nullptr) team->share(start_.resumed);
    // The validation split depends on the seed.
    if (!start_.resumed.empty()) {
      from_checkpoint(start_, [&] { FitArchive::restoring(start_.resumed).keep("seed", start_.seed.emplace()); });
    } else if (team != nullptr) {
      start_.seed = options.seed() ? *options.seed() : replay::draw_seed();
      team->follow_first([&](const FitArchive& archive) { archive.keep("seed", *start_.seed); });
    }
  }

  History on_tensors(const TensorGroup& x, const TensorGroup& y) {
    Batch data{x, y, {}, options_.weights()};
    check_shapes("fit", data);
    if (series_layer(*model_) != nullptr) return on_series(data);
    Tensor held_out;
    if (options_.validation_split() > 0) held_out = hold_out(data);
    History history = run(*tensor_feed(data, options_.batch_size(), options_.shuffle()));
    history.validation_rows = held_out;
    return history;
  }

  History on_loader(const Batches& data) {
    require(series_layer(*model_) == nullptr, "fit: a loader would cut the time series; give x and y as tensors");
    require(!options_.weights().defined(), "fit: weights cannot be matched to a loader; let it give Batch::weights");
    require(options_.validation_split() == 0,
            "fit: validation_split is {}, but a loader cannot be split; give validation data",
            options_.validation_split());
    return run(*loader_feed(data));
  }

 private:
  /// Every step takes the whole series, in order.
  History on_series(const Batch& data) {
    require(options_.validation_split() == 0,
            "fit: validation_split is {}, which would cut the time series; give the steps that follow it as validation",
            options_.validation_split());
    require(!data.weights.defined(), "fit: the steps of a time series take no weights; make a missing target NaN");
    require(start_.team == nullptr, "fit: a time series cannot be shared out among processes");
    History history = run(*tensor_feed(data, data.x.rows(), /*shuffle=*/false));
    build(model_, data.x, data.y);  // so that the layer keeps what the trained layers in front of it give
    return history;
  }

  void open_store() {
    for (const Callback& callback : options_.callbacks()) {
      if (callback.store == nullptr || (start_.team != nullptr && start_.team->rank() != 0)) continue;
      require(start_.store == nullptr, "fit: two callbacks keep checkpoints; a fit can resume from only one");
      require(!optimizer_name(*optimizer_).empty(),
              "fit: a checkpoint cannot hold the state of the optimizer {}; it must be exactly Adam, AdamW, SGD, "
              "RMSprop, Adagrad, LBFGS or NaturalGradient",
              c10::demangle(typeid(*optimizer_).name()));
      start_.store = callback.store.get();
      start_.resumed = start_.store->read();
    }
  }

  /// Moves some rows from `data` to the validation data, and gives their indices.
  Tensor hold_out(Batch& data) {
    check_data("fit", data, torch::nn::Module());  // while the rows have the numbers that the caller knows
    const int64_t rows = data.x.rows();
    const int64_t count = std::llround(options_.validation_split() * static_cast<double>(rows));
    require(count > 0 && count < rows,
            "fit: validation_split is {}, which leaves {} of {} rows for validation; both parts need a row",
            options_.validation_split(), count, rows);
    const Tensor order = at::randperm(rows, shuffler(), at::kLong);
    const auto part = [&](const Tensor& chosen) {
      return map_tensors(data, [&](const Tensor& all) { return all.index_select(0, chosen.to(all.device())); });
    };
    Tensor held_out = order.slice(0, 0, count).msort();
    options_.validation(Batches(part(held_out)));
    data = part(order.slice(0, count).msort());
    return held_out;
  }

  const at::Generator& shuffler() {
    if (!start_.seed) start_.seed = options_.seed() ? *options_.seed() : replay::draw_seed();
    if (!shuffler_) shuffler_ = make_generator(*start_.seed);
    return *shuffler_;
  }

  History run(Feed& feed) {
    // Building may give a parameter another shape or dtype, which its optimizer state would not fit.
    std::vector<std::pair<Tensor, const void*>> before;
    for (const Tensor& parameter : model_->parameters()) before.emplace_back(parameter, parameter.const_data_ptr());
    feed.build(model_);
    for (const auto& [parameter, data] : before) {
      if (parameter.const_data_ptr() != data) optimizer_->state().erase(parameter.unsafeGetTensorImpl());
    }
    const at::Generator& generator = shuffler();
    return train(model_, *optimizer_, feed, options_, generator, std::move(start_));
  }

  c10::InferenceMode with_gradients_{false};
  const Model& model_;
  torch::optim::Optimizer* optimizer_;
  std::optional<torch::optim::Adam> adam_;
  FitOptions options_;
  FitStart start_;
  Generator shuffler_;
};

/// A rank that fails on its own tells the others, which would wait for its next message.
History call_fit(const Model& model, torch::optim::Optimizer* optimizer, const FitOptions& options,
                 c10::function_ref<History(Call&&)> run) {
  Communicator* communicator = options.communicator().get();
  if (communicator == nullptr || communicator->size() == 1) return run(Call(model, optimizer, options, nullptr));
  Team team(*communicator);
  try {
    return run(Call(model, optimizer, options, &team));
  } catch (const std::exception& error) {
    if (!team.has_failed_together()) communicator->leave(error.what());
    throw;
  } catch (...) {
    communicator->leave("an exception");
    throw;
  }
}

}  // namespace

History FitFunction::operator()(const Model& model, const TensorGroup& x, const TensorGroup& y,
                                const FitOptions& options) const {
  return call_fit(model, nullptr, options, [&](Call&& call) { return call.on_tensors(x, y); });
}

History FitFunction::operator()(const Model& model, torch::optim::Optimizer& optimizer, const TensorGroup& x,
                                const TensorGroup& y, const FitOptions& options) const {
  return call_fit(model, &optimizer, options, [&](Call&& call) { return call.on_tensors(x, y); });
}

History FitFunction::operator()(const Model& model, const Batches& data, const FitOptions& options) const {
  return call_fit(model, nullptr, options, [&](Call&& call) { return call.on_loader(data); });
}

History FitFunction::operator()(const Model& model, torch::optim::Optimizer& optimizer, const Batches& data,
                                const FitOptions& options) const {
  return call_fit(model, &optimizer, options, [&](Call&& call) { return call.on_loader(data); });
}

}  // namespace credence
