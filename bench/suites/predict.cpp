// The mean and variance over the draws, or a density model's log density, for the models of steps.cpp. Cases that end
// in "eager" or "torch" have no peer: they are LibTorch's baselines for those that end in "exported" or "credence".
#include <torch/csrc/jit/serialization/import.h>
#include <torch/serialize.h>
#include <unistd.h>

#include "suite.h"
#include "workloads.h"

namespace {

using namespace credence;
using bench::Suite;

constexpr int64_t kDistinctRows = 1000;
constexpr int64_t kDraws = 100;

struct Plan {
  std::string name;
  int64_t size;
  Shape noise;  // the width of each draw in the model
  int64_t many_rows;
  int64_t draws_at_many;  // fewer, to keep the suite short
};

double seconds_for(const std::function<void()>& work) { return bench::least_microseconds(work, 0.15) / 1e6; }

std::filesystem::path scratch_file() {
  return std::filesystem::temp_directory_path() / fmt::format("credence_bench_{}", getpid());
}

/// With weights away from their starting values, some of which are zero, and without what the peer's GP lacks.
Sequential prepared(const Plan& plan, const bench::Workload& workload, const Tensor& x) {
  Sequential model = workload.model;
  model->build(x, workload.make_y(x));
  const at::NoGradGuard no_grad;
  for (const Tensor& parameter : model->parameters()) {
    if (parameter.requires_grad()) parameter.add_(at::randn_like(parameter), plan.name == "vae" ? 0.01 : 0.05);
  }
  for (const auto& buffer : model->named_buffers()) {
    if (buffer.key().ends_with("offset") || buffer.key().ends_with("floor")) buffer.value().zero_();
    if (buffer.key().ends_with("units") || buffer.key().ends_with("jitter_scale")) buffer.value().fill_(1);
  }
  return model;
}

/// [draws, width]. Any model whose draws have the same widths gets the same ones from a seed.
Tensor noise_of_seed_zero(const Shape& widths, int64_t draws) {
  Sequential probe;
  for (const int64_t width : widths) probe->push_back(layers::LatentVariable(width));
  const Tensor x = at::zeros({1, 1}, at::kDouble);
  probe->build(x, at::zeros({1, 1 + std::reduce(widths.begin(), widths.end())}, at::kDouble));
  const Distribution mixture = predict(probe, x, PredictOptions().samples(draws).seed(0));
  return mixture.as<dist::MixtureSameFamily>().components().mean()[0].slice(1, 1);
}

/// Gives the results for some options.
using Call = std::function<TensorGroup(const PredictOptions&)>;

void time_case(const Suite& suite, const std::string& name, const Call& call, const PredictOptions& options,
               int warm_up) {
  if (!suite.wants(name)) return;
  const auto late = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);  // a long call needs none
  for (int i = 0; i < warm_up && std::chrono::steady_clock::now() < late; ++i) call(options);
  const double seconds = seconds_for([&] { call(options); });
  const TensorGroup results = call(PredictOptions(options).seed(0));
  double check = 0;
  for (const Tensor& result : results) check += result.mean(at::kDouble).item<double>();
  Suite::report({name, seconds, check, results.front().scalar_type() == at::kDouble ? 1e-8 : 1e-4});
}

void time_model(const Suite& suite, const Plan& plan, const Sequential& model, const Tensor& distinct, bool is_usual) {
  const bool is_density = plan.noise.empty();
  for (const int64_t rows : {int64_t{1}, int64_t{37}, kDistinctRows, plan.many_rows}) {
    const int64_t draws = is_density ? 1 : rows > kDistinctRows ? plan.draws_at_many : kDraws;
    const std::string name = fmt::format("{} float{} {}x{} ", plan.name, 8 * distinct.element_size(), rows, draws);
    const Tensor x = distinct.repeat({(rows + kDistinctRows - 1) / kDistinctRows, 1}).slice(0, 0, rows);
    const Call direct = [&](const PredictOptions& options) -> TensorGroup {
      if (is_density) return predict.log_prob(model, x, {}, options);
      const auto [mean, variance] = predict.mean_and_variance(model, x, options);
      return {mean, variance};
    };
    const auto options = PredictOptions().samples(draws);
    // The peer's compiling is left out, and so are the calls before our last recording. "first" shows what those take.
    const int until_recorded = rows < kDistinctRows || is_density ? 6 : rows == kDistinctRows ? 3 : 0;
    time_case(suite, name + "direct", direct, options, until_recorded);
    if (!is_usual || (rows != 1 && rows != kDistinctRows)) continue;

    const Call whole = [&](const PredictOptions& given) -> TensorGroup {
      const Distribution p = predict(model, x, given);
      return is_density ? TensorGroup(p.log_prob(x)) : TensorGroup{p.mean(), p.variance()};
    };
    time_case(suite, name + "distribution", whole, options, until_recorded);
    const Call first = [&](const PredictOptions& given) { return predict.forget(model), direct(given); };
    time_case(suite, name + "first", first, options, 0);
    time_case(suite, name + "eager", direct, PredictOptions(options).replay(false), 0);
    if (!suite.wants(name + "exported")) continue;
    export_torchscript(model, x, scratch_file());
    torch::jit::Module file = torch::jit::load(scratch_file().string());
    const Call exported = [&](const PredictOptions&) -> TensorGroup {
      if (is_density) return file.run_method("log_prob", x, x).toTensor();
      const auto both = file.forward({x}).toTuple();
      return {both->elements()[0].toTensor(), both->elements()[1].toTensor()};
    };
    time_case(suite, name + "exported", exported, options, 1);
  }
}

/// Ours also sums the contents, and waits for the disk.
void time_files(const Suite& suite, int64_t width) {
  Sequential model(torch::nn::Linear(width, width), torch::nn::ReLU(), torch::nn::Linear(width, width));
  const auto time = [&](const char* verb, const char* side, const std::function<void()>& work) {
    const std::string name = fmt::format("{} {} weights {}", verb, 2 * width * (width + 1), side);
    if (suite.wants(name)) Suite::report({name, seconds_for(work), 0, 0});
  };
  const std::string path = scratch_file().string();
  save(model, path);
  time("save", "credence", [&] { save(model, path); });
  time("load", "credence", [&] { load(model, path); });
  torch::save(model, path);
  time("save", "torch", [&] { torch::save(model, path); });
  time("load", "torch", [&] { torch::load(model, path); });
}

}  // namespace

int main(int argc, char** argv) {
  const Suite suite(argc, argv);
  const std::vector<Plan> plans = {{"motor", 20, {1, 1}, 100'000, 10},
                                   {"spiral", 64, {}, 100'000, 1},
                                   {"dgp", 100, {8}, 100'000, 2},
                                   {"vae", 256, {16}, 10'000, 4},
                                   {"flow", 64, {}, 100'000, 1}};
  for (const Plan& plan : plans) {
    seed(0);
    const bench::Workload workload = bench::make_workload(plan.name, plan.size);
    const Tensor x = workload.make_x(kDistinctRows);
    Sequential model = prepared(plan, workload, x);
    suite.share(plan.name + ".x", x);
    for (const auto& tensors : {model->named_parameters(), model->named_buffers()}) {
      for (const auto& each : tensors) suite.share(plan.name + "." + each.key(), each.value());
    }
    for (const int64_t draws : plan.noise.empty() ? Shape() : Shape{kDraws, plan.draws_at_many})
      suite.share(fmt::format("{}.noise{}", plan.name, draws), noise_of_seed_zero(plan.noise, draws));
    time_model(suite, plan, model, x, /*is_usual=*/true);
    const at::ScalarType other = x.scalar_type() == at::kDouble ? at::kFloat : at::kDouble;
    model->to(other);
    time_model(suite, plan, model, x.to(other), /*is_usual=*/false);
  }
  for (const int64_t width : {32, 2048}) time_files(suite, width);
  std::filesystem::remove(scratch_file());
}
