// The mean and variance over the draws, or a density model's log density, for the models of workloads.h. A case is
// "MODEL DTYPE ROWSxDRAWS WAY". A word that is a whole case may have any sizes, and "MODEL:SIZE" for another model's.
// The exported file's peer is plain LibTorch, and so is that of saving and loading. "first" and "eager" have none.
#include <fcntl.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/serialize.h>
#include <unistd.h>

#include <regex>

#include "plain.h"
#include "suite.h"
#include "workloads.h"

namespace {

using namespace credence;
using bench::Suite;

constexpr int64_t kDistinctRows = 1000;
constexpr int64_t kDraws = 100;
constexpr double kSeconds = 0.15;

struct Plan {
  std::string name;
  int64_t size;
  int bits;  // of its own dtype
  int64_t many_rows;
  int64_t draws_at_many;  // fewer, to keep the suite short; 1 for a model that draws nothing
};

const std::vector<Plan> kPlans = {{"motor", 20, 64, 100'000, 10}, {"spiral", 64, 32, 100'000, 1},
                                  {"dgp", 100, 64, 100'000, 2},   {"vae", 256, 32, 10'000, 4},
                                  {"flow", 64, 32, 100'000, 1},   {"bnn", 50, 32, 100'000, 4},
                                  {"mdn", 50, 32, 100'000, 1},    {"matern", 50, 64, 100'000, 1}};

std::vector<std::string> usual_cases() {
  std::vector<std::string> names;
  for (const Plan& plan : kPlans) {
    for (const int bits : {plan.bits, 96 - plan.bits}) {
      for (const int64_t rows : {int64_t{1}, int64_t{37}, kDistinctRows, plan.many_rows}) {
        const int64_t draws = plan.draws_at_many == 1 || rows > kDistinctRows ? plan.draws_at_many : kDraws;
        for (const char* way : {"direct", "distribution", "first", "eager", "exported"}) {
          names.push_back(fmt::format("{} float{} {}x{} {}", plan.name, bits, rows, draws, way));
          if (bits != plan.bits || (rows != 1 && rows != kDistinctRows)) break;
        }
      }
    }
  }
  return names;
}

/// Of each draw in the model.
Shape noise_widths(const std::string& name, int64_t size) {
  if (name == "motor") return {1, 1};
  if (name == "bnn") return {14 * size, (size + 1) * size, size + 1};
  return name == "dgp" ? Shape{8} : name == "vae" ? Shape{16} : Shape{};
}

std::filesystem::path scratch_file() {
  return std::filesystem::temp_directory_path() / fmt::format("credence_bench_{}", getpid());
}

/// [draws, width]. Any model whose draws have the same widths gets the same ones from a seed.
Tensor noise_of_seed_zero(const Shape& widths, int64_t draws) {
  if (widths.empty()) return at::empty({draws, 0});
  Sequential probe;
  for (const int64_t width : widths) probe->push_back(layers::LatentVariable(width));
  const Tensor x = at::zeros({1, 1}, at::kDouble);
  probe->build(x, at::zeros({1, 1 + std::reduce(widths.begin(), widths.end())}, at::kDouble));
  const Distribution mixture = predict(probe, x, PredictOptions().samples(draws).seed(0));
  return mixture.as<dist::MixtureSameFamily>().components().mean()[0].slice(1, 1);
}

bench::Case row_for(const std::string& title, double microseconds, const TensorGroup& results) {
  double check = 0;
  for (const Tensor& result : results) check += result.mean(at::kDouble).item<double>();
  return {title, microseconds / 1e6, check, results.front().scalar_type() == at::kDouble ? 1e-8 : 1e-4};
}

void report_beside_libtorch(bench::Case ours, bench::Case theirs) {
  ours.target = 1;
  theirs.side = "libtorch";
  Suite::report(ours);
  Suite::report(theirs);
}

/// A model in one dtype, for each way to predict from it.
class Predicting {
 public:
  Predicting(const Suite& suite, std::string stem, std::string name, int64_t size, at::ScalarType dtype)
      : suite_(suite), stem_(std::move(stem)), name_(std::move(name)), widths_(noise_widths(name_, size)) {
    seed(0);
    const bench::Workload workload = bench::make_workload(name_, size);
    model_ = workload.model;
    distinct_ = workload.make_x(kDistinctRows).to(Suite::device(), dtype);
    const Tensor y = workload.make_y(distinct_);
    is_density_ = !y.defined();
    bench::prepare_for_peers(model_, distinct_, y);
    suite.share(stem_ + ".x", distinct_);
    for (const auto& [key, tensor] : bench::copy_weights(model_)) suite.share(stem_ + "." + key, tensor);
  }

  void time(const std::string& title, int64_t rows, int64_t draws, const std::string& way) const {
    const Tensor x = distinct_.repeat({(rows + kDistinctRows - 1) / kDistinctRows, 1}).slice(0, 0, rows);
    const Tensor noise = noise_of_seed_zero(widths_, draws).to(x.options());
    suite_.share(fmt::format("{}.noise{}", stem_, draws), noise);
    if (way == "exported") return time_exported(title, x, noise);

    const auto call = [&](const PredictOptions& options) -> TensorGroup {
      if (way == "distribution") {
        const Distribution p = predict(model_, x, options);
        return is_density_ ? TensorGroup(p.log_prob(x)) : TensorGroup{p.mean(), p.variance()};
      }
      if (way == "first") predict.forget(model_);
      if (is_density_) return predict.log_prob(model_, x, {}, options);
      const auto [mean, variance] = predict.mean_and_variance(model_, x, options);
      return {mean, variance};
    };
    const auto options = PredictOptions().samples(draws).replay(way != "eager");
    // The peer's compiling is left out, and so are the calls before our last recording. "first" shows what those take.
    const auto late = std::chrono::steady_clock::now() + std::chrono::milliseconds(300);  // a long call needs none
    bench::Case row = row_for(title, 0, call(PredictOptions(options).seed(0)));
    for (int i = 0; i < 6 && std::chrono::steady_clock::now() < late; ++i) call(options);
    for (int i = 0; !x.is_cpu() && i < bench::kDeviceWarmUp; ++i) call(options);
    row.seconds = bench::least_microseconds([&] { call(options), Suite::wait(); }, kSeconds) / 1e6;
    // The check is of a replay, unless another call would take long.
    if (row.seconds < 0.3) row.check = row_for(title, 0, call(PredictOptions(options).seed(0))).check;
    Suite::report(row);
  }

 private:
  void time_exported(const std::string& title, const Tensor& x, const Tensor& noise) const {
    export_torchscript(model_, x, scratch_file(), ExportOptions().samples(noise.size(0)));
    torch::jit::Module file = torch::jit::load(scratch_file().string());
    const bench::Plain plain(name_, bench::copy_weights(model_));
    const c10::InferenceMode inference;
    const auto exported = [&]() -> TensorGroup {
      if (is_density_) return file.run_method("log_prob", x, x).toTensor();
      const auto both = file.forward({x}).toTuple();
      return {both->elements()[0].toTensor(), both->elements()[1].toTensor()};
    };
    const auto by_hand = [&] { return TensorGroup(plain.predict(x, noise)); };
    const TensorGroup results = exported();
    const auto [ours, theirs] = bench::least_of_each(exported, by_hand, kSeconds);
    report_beside_libtorch(row_for(title, ours, results), row_for(title, theirs, by_hand()));
  }

  const Suite& suite_;
  std::string stem_, name_;
  Shape widths_;
  Sequential model_;
  Tensor distinct_;
  bool is_density_ = false;
};

/// torch::save with the same care as ours: the file reaches the disk under another name, and then so does its name.
void save_durably(const Sequential& model, const std::filesystem::path& path) {
  const auto flush = [](const std::filesystem::path& name) {
    const int file = open(name.c_str(), O_RDONLY | O_CLOEXEC);
    require(file >= 0 && fsync(file) == 0 && close(file) == 0, "cannot flush {}", name.string());
  };
  const std::string partial = path.string() + ".partial";
  torch::save(model, partial);
  flush(partial);
  std::filesystem::rename(partial, path);
  flush(path.parent_path());
}

/// Ours also sums the contents, and waits for the disk. The check is the mean of the weights that a load gives back.
void time_files(const Suite& suite, int64_t width) {
  const auto title = [&](const char* verb) { return fmt::format("{} {} weights", verb, 2 * width * (width + 1)); };
  if (!suite.wants(title("save")) && !suite.wants(title("load"))) return;
  Sequential model(torch::nn::Linear(width, width), torch::nn::ReLU(), torch::nn::Linear(width, width));
  const std::string ours = scratch_file().string();
  const std::string theirs = ours + ".pt";
  const auto saving = bench::least_of_each([&] { save(model, ours); }, [&] { torch::save(model, theirs); }, kSeconds);
  const double durable = bench::least_microseconds([&] { save_durably(model, theirs); }, kSeconds);
  const std::array<std::function<void()>, 2> loads{[&] { load(model, ours); }, [&] { torch::load(model, theirs); }};
  const auto loading = bench::least_of_each(loads[0], loads[1], kSeconds);
  const auto loaded = [&](int side) {
    for (const Tensor& parameter : model->parameters()) parameter.detach().fill_(side);
    loads.at(side)();
    return TensorGroup(model->parameters());
  };
  for (const auto& [verb, times] : {std::pair("save", saving), std::pair("load", loading)}) {
    if (!suite.wants(title(verb))) continue;
    const bench::Case own = row_for(title(verb), times.first, loaded(0));
    report_beside_libtorch(own, row_for(title(verb), times.second, loaded(1)));
  }
  if (suite.wants(title("save"))) {
    bench::Case row = row_for(title("save"), durable, loaded(1));
    row.side = "libtorch_durable";
    Suite::report(row);
  }
  std::filesystem::remove(theirs);
}

}  // namespace

int main(int argc, char** argv) {
  const Suite suite(argc, argv);
  const std::regex pattern(
      R"(((\w+)(?::([1-9]\d*))? float(32|64)) ([1-9]\d*)x([1-9]\d*) (direct|distribution|first|eager|exported))");
  std::vector<std::string> titles = usual_cases();
  std::erase_if(titles, [&](const std::string& title) { return !suite.wants(title) || suite.names(title); });
  std::ranges::copy(suite.words(), std::back_inserter(titles));

  std::optional<Predicting> predicting;
  std::string stem;
  for (const std::string& title : titles) {
    std::smatch parts;
    if (!std::regex_match(title, parts, pattern)) continue;
    const auto plan = std::ranges::find(kPlans, parts[2].str(), &Plan::name);
    require(plan != kPlans.end(), "there is no workload {:?}", parts[2].str());
    if (std::exchange(stem, parts[1]) != parts[1]) {
      predicting.emplace(suite, stem, plan->name, parts[3].matched ? std::stoll(parts[3]) : plan->size,
                         parts[4] == "32" ? at::kFloat : at::kDouble);
    }
    predicting->time(title, std::stoll(parts[5]), std::stoll(parts[6]), parts[7]);
  }
  for (const int64_t width : {32, 647, 2048}) time_files(suite, width);
  std::filesystem::remove(scratch_file());
}
