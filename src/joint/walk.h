#pragma once

#include <credence/core/error.h>
#include <credence/joint/posterior.h>

namespace credence {

/// The model is wrong at every point, so this is never taken for the refusal of one.
class MalformedModel : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

template <class... Args>
[[noreturn]] void refuse_model(fmt::format_string<Args...> message, Args&&... args) {
  throw MalformedModel(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `work`. If it throws as a distribution or a factorisation does for a bad value, gives the message.
std::optional<std::string> refusal_of(const std::function<void()>& work);

/// A variable that is not pinned, as the model declares it.
struct FreeVariable {
  std::string_view name;
  Shape shape;
  const Distribution* distribution;  ///< null if the prior is flat
  const Support* flat_support;

  [[nodiscard]] at::TensorOptions options() const;
  /// From unconstrained space.
  [[nodiscard]] Bijector bijector() const;
  /// Refused for a flat prior.
  [[nodiscard]] Tensor draw(const Generator& generator) const;
};

/// One run of a model. Its user supplies the variables that are not pinned.
class Walk final : public Trace {
 public:
  /// A value, and the log Jacobian of the map that gave it, if any.
  using Supply = std::function<Mapped(const FreeVariable&)>;
  enum class Role : uint8_t { kPrior, kPinned, kFactor };

  struct Term {
    std::string name;
    Role role;
    Tensor parts;
    double weight = 1;

    /// A float64 scalar on the CPU.
    [[nodiscard]] Tensor total() const;
  };

  Walk(const Values& pinned, Supply supply) : pinned_(pinned), supply_(std::move(supply)) {}

  Tensor flat(std::string_view name, const Shape& shape, const Support& support) override;
  Tensor deterministic(std::string_view name, const Tensor& value) override;
  Rows rows(int64_t total) override;

  /// Runs the model only until `values` has `count` entries, so that a likelihood which nothing reads is not computed.
  void run_until(const Joint& model, size_t count);

  /// Of the terms that are priors, or of the others.
  [[nodiscard]] Tensor sum(bool of_priors) const;
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }

  bool scores = true;
  Tensor minibatch;
  /// If set, pinned variables are drawn afresh from it in their pinned shapes, and kept in `values`.
  std::optional<Generator> redraws;

  Values values;  ///< supplied and deterministic
  std::vector<Term> terms;
  std::vector<std::string> pinned_names;
  int64_t total_rows = 0;

 private:
  Tensor visit(std::string_view name, const Distribution& distribution, const Rows* rows) override;
  void add(std::string_view name, const Tensor& log_density, const Rows* rows) override;
  void claim(std::string_view name);
  void keep(std::string_view name, const Tensor& value);
  Tensor supplied(const FreeVariable& variable);
  Tensor observe(std::string_view name, const Distribution& distribution, const Tensor& value, double weight);

  const Values& pinned_;
  Supply supply_;
  size_t enough_ = 0;
  std::vector<std::string> names_;
};

/// Takes the free variables from their places in z. The sites must outlive it.
Walk::Supply read_sites(const std::vector<Site>& sites, const Tensor& z);

}  // namespace credence
