// Seconds for a training step of the models of workloads.h: the loss, its gradient and Adam's update. Each word is a
// whole case, "MODEL DTYPE ROWSxBATCHxSIZE WAY", as workloads.py lists them. The way is fit, compiled, loop (loss,
// backward and the optimizer's step, by hand) or eager (that loop without replay).
// The checks are the losses of two steps on one batch, from the same weights and with the same noise.
#include <regex>

#include "plain.h"
#include "suite.h"
#include "training.h"
#include "workloads.h"

namespace {

using namespace credence;
using namespace credence::bench;

constexpr double kStretchSeconds = 0.06;

/// Draws once, and gives the same draws again after each rewind().
class RepeatedNoise : public NoiseSource {
 public:
  Tensor draw(Kind /*kind*/, const Tensor& like) override {
    if (next_ == draws_.size()) draws_.push_back(at::randn(like.sizes(), like.options()));
    return draws_[next_++].view(like.sizes());
  }
  void rewind() { next_ = 0; }

  /// [rows, width], in the order of drawing.
  [[nodiscard]] Tensor side_by_side(int64_t rows) const {
    std::vector<Tensor> columns{at::empty({rows, 0})};
    for (const Tensor& each : draws_) columns.push_back(each.reshape({rows, -1}).cpu());
    return at::cat(columns, 1);
  }

 private:
  std::vector<Tensor> draws_;
  size_t next_ = 0;
};

/// A model and its data, for each way to train it.
class Training {
 public:
  Training(const Suite& suite, const std::string& stem, std::string name, at::ScalarType dtype, Sizes sizes)
      : name_(std::move(name)), sizes_(sizes) {
    seed(0);
    const Workload workload = make_workload(name_, sizes.size);
    x_ = workload.make_x(sizes.rows).to(Suite::device(), dtype);
    y_ = workload.make_y(x_);
    prepare_for_peers(workload.model, x_, y_);
    const Tensor rows = at::arange(sizes.batch, x_.device());
    suite.share(stem + ".x", x_.slice(0, 0, sizes.batch));
    if (y_.defined() && !y_.is_same(x_)) suite.share(stem + ".y", y_.slice(0, 0, sizes.batch));
    const auto weights = copy_weights(workload.model);
    for (const auto& [key, tensor] : weights) suite.share(fmt::format("{}.{}", stem, key), tensor);

    RepeatedNoise noise;
    const auto two_losses = [&](const std::vector<Tensor>& parameters, const RowsToLoss& objective) {
      torch::optim::Adam optimizer(parameters, kLearningRate);
      std::array<double, 2> losses{};
      for (double& each : losses) {
        noise.rewind();
        each = take_step(optimizer, objective, rows).item<double>();
      }
      return losses;
    };
    losses_ =
        two_losses(workload.model->parameters(), objective_of(workload.model, x_, y_, LossOptions().replay(false)));
    suite.share(stem + ".noise", noise.side_by_side(sizes.batch));
    if (!suite.names(stem + " loop") && !suite.names(stem + " eager")) return;
    const Plain plain(name_, weights);
    plain_losses_ =
        two_losses(plain.parameters(), plain_objective(plain, [](const Tensor& like) { return normal_noise(like); }));
  }

  void time(const std::string& title, const std::string& way) {
    if (way == "loop" || way == "eager") return report_loop(title, way == "eager");
    const Sequential model = make_workload(name_, sizes_.size).model;
    if (way == "fit") {
      const FitTimes times = time_fit(model, x_, y_, sizes_, kStretchSeconds);
      Case row = row_for(title, times.us_per_step, losses_);
      row.more["replayed_share"] = times.replayed_share;
      return Suite::report(row);
    }
    prepare_for_peers(model, x_, y_);
    torch::optim::Adam optimizer(model->parameters(), kLearningRate);
    auto step = compile(optimizer, objective_of(model, x_, y_));
    const Tensor all = torch::arange(sizes_.rows, x_.device());
    const auto epoch = [&] {
      if (sizes_.batch == sizes_.rows) return void(step(all));  // the peers choose no rows either
      const Tensor order = torch::randperm(sizes_.rows, x_.device());
      for (int64_t end = sizes_.batch; end <= sizes_.rows; end += sizes_.batch)
        step(order.slice(0, end - sizes_.batch, end));
    };
    for (int64_t steps = 0; !x_.is_cpu() && steps < kDeviceWarmUp; steps += sizes_.rows / sizes_.batch) epoch();
    double microseconds = least_microseconds(epoch, 2 * kStretchSeconds);
    // A peer's time is a mean over a stretch, which the luckiest of many short epochs would undercut.
    if (const auto epochs = static_cast<int64_t>(1e6 * kStretchSeconds / microseconds); epochs > 1) {
      const auto stretch = [&] {
        for (int64_t i = 0; i < epochs; ++i) epoch();
      };
      microseconds = least_microseconds(stretch, 4 * kStretchSeconds) / static_cast<double>(epochs);
    }
    const int64_t steps = sizes_.rows / sizes_.batch;
    Suite::report(row_for(title, microseconds / static_cast<double>(steps), losses_));
  }

 private:
  [[nodiscard]] Case row_for(const std::string& title, double microseconds, std::array<double, 2> losses) const {
    // GPyTorch adds its jitter in one more place, and in float32 a GP's solves lose half of their digits.
    const double tolerance = (x_.scalar_type() == at::kDouble ? 2e-5 : 2e-3) * std::abs(losses_[0]);
    return {title, 1e-6 * microseconds, losses[0], tolerance, 2, {{"second_check", losses[1]}}};
  }

  [[nodiscard]] RowsToLoss plain_objective(const Plain& plain, const Plain::Noise& noise) const {
    return [this, plain, noise](const Tensor& rows) {
      const Tensor x = x_.index_select(0, rows);
      return plain.loss(x, y_.defined() && !y_.is_same(x_) ? y_.index_select(0, rows) : x, rows, sizes_.rows, noise);
    };
  }

  struct LoopTimes {
    double replayed, eager, plain;
  };

  [[nodiscard]] LoopTimes time_loops() const {
    constexpr int kStepsToSettle = 4;  // two to learn the loop, one to record it and one to check that
    const Sequential model = make_workload(name_, sizes_.size).model;
    prepare_for_peers(model, x_, y_);
    const Plain plain(name_, copy_weights(model));
    const RowsToLoss replayed = objective_of(model, x_, y_);
    const RowsToLoss eager = objective_of(model, x_, y_, LossOptions().replay(false));
    const RowsToLoss other = plain_objective(plain, [](const Tensor& like) { return at::randn_like(like); });
    torch::optim::Adam own_optimizer(model->parameters(), kLearningRate);
    torch::optim::Adam other_optimizer(plain.parameters(), kLearningRate);
    const auto stepper = [this](torch::optim::Adam& optimizer, const RowsToLoss& objective) {
      return [&, this] {
        take_step(optimizer, objective, sizes_.draw_rows(x_.device()));
        Suite::wait();
      };
    };
    const auto [ours, theirs] =
        least_of_each(stepper(own_optimizer, eager), stepper(other_optimizer, other), 4 * kStretchSeconds);
    const auto step = stepper(own_optimizer, replayed);
    for (int i = 0; i < (x_.is_cpu() ? kStepsToSettle : kDeviceWarmUp); ++i) step();
    return {least_microseconds(step, 2 * kStretchSeconds), ours, theirs};
  }

  /// Both loops stand beside one timing of plain LibTorch.
  void report_loop(const std::string& title, bool is_eager) {
    if (!loops_) loops_ = time_loops();
    Case row = row_for(title, is_eager ? loops_->eager : loops_->replayed, losses_);
    row.target = 1;
    Suite::report(row);
    row = row_for(title, loops_->plain, plain_losses_);
    row.side = "libtorch";
    Suite::report(row);
  }

  std::string name_;
  Sizes sizes_;
  Tensor x_, y_;
  std::array<double, 2> losses_{}, plain_losses_{};
  std::optional<LoopTimes> loops_;
};

}  // namespace

int main(int argc, char** argv) {
  const Suite suite(argc, argv);
  const std::regex pattern(R"(((\w+) float(32|64) ([1-9]\d*)x([1-9]\d*)x([1-9]\d*)) (fit|compiled|loop|eager))");
  std::optional<Training> training;
  std::string stem;
  for (const std::string& title : suite.words()) {
    std::smatch parts;
    require(std::regex_match(title, parts, pattern), "the case {:?} is not like \"vae float32 1000x32x64 fit\"", title);
    const Sizes sizes{std::stoll(parts[4]), std::stoll(parts[5]), std::stoll(parts[6])};
    require(sizes.batch <= sizes.rows, "{}: the batch must not exceed the rows", title);
    if (std::exchange(stem, parts[1]) != parts[1])
      training.emplace(suite, stem, parts[2], parts[3] == "32" ? at::kFloat : at::kDouble, sizes);
    training->time(title, parts[7]);
  }
}
