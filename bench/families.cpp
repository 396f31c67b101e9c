// Times log_prob with its gradient, and sample, for each distribution in the tests' table: plain and compiled, in
// float32, with every parameter varying along the batch. bench/families.py sets the lines beside the peers.
#include "catalogue/families.h"

#include <credence/core/error.h>
#include <credence/math/functions.h>
#include <credence/training/compile.h>
#include <torch/csrc/autograd/autograd.h>

#include <CLI/CLI.hpp>

#include "clock.h"

namespace {

using namespace credence;
using Tensors = std::vector<Tensor>;

constexpr double kSeconds = 0.03;

/// A compiled function takes its tensors one by one.
template <class F>
void with_arguments(const Tensors& arguments, F& function) {
  switch (arguments.size()) {
    case 1:
      function(arguments[0]);
      break;
    case 2:
      function(arguments[0], arguments[1]);
      break;
    case 3:
      function(arguments[0], arguments[1], arguments[2]);
      break;
    case 4:
      function(arguments[0], arguments[1], arguments[2], arguments[3]);
      break;
    case 5:
      function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
      break;
    case 6:
      function(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4], arguments[5]);
      break;
    default:
      function(arguments.at(0), arguments[1], arguments[2], arguments[3], arguments[4], arguments[5], arguments.at(6));
  }
}

void time_operation(const std::string& prefix, const Tensors& arguments,
                    const std::function<Tensors(const Tensors&)>& body) {
  auto compiled = compile([&](const auto&... each) { return body({each...}); });
  for (int run = 0; run < 2; ++run) with_arguments(arguments, compiled);  // recording and the first check
  const double compiled_us = bench::least_microseconds([&] { with_arguments(arguments, compiled); }, kSeconds);
  const replay::Report& report = compiled.report();
  fmt::print(R"({{{}, "plain_us": {:.2f}, "compiled_us": {:.2f}, "replayed": {}, "library_calls": {}}})"
             "\n",
             prefix, bench::least_microseconds([&] { body(arguments); }, kSeconds), compiled_us,
             report.replayed > report.eager, report.library_calls);
  std::fflush(stdout);
}

void time_family(const test::FamilyRow& row, int64_t elements) {
  const Tensors one = test::reference_cases(row.name).front().parameters;
  const int64_t batch = std::max<int64_t>(elements / c10::multiply_integers(row.make(one).event_shape()), 1);
  Tensors parameters;
  for (const Tensor& parameter : one)
    parameters.push_back(math::expand_front(parameter.to(at::kFloat), {batch}).contiguous());
  const auto prefix = [&](const char* operation) {
    return fmt::format(R"("name": "{}", "operation": "{}", "elements": {}, "batch": {}, "fixed": {})", row.name,
                       operation, elements, batch, row.fixed);
  };
  time_operation(prefix("sample"), parameters, [&](const Tensors& p) { return Tensors{row.make(p).sample()}; });

  Tensors arguments = parameters;
  arguments.push_back(row.make(parameters).sample());
  for (size_t i = 0; i < parameters.size(); ++i) parameters[i].set_requires_grad(std::ranges::count(row.fixed, i) == 0);
  time_operation(prefix("log_prob"), arguments, [&](const Tensors& all) {
    const Tensor total = row.make({all.begin(), all.end() - 1}).log_prob(all.back()).sum();
    Tensors free;
    std::ranges::copy_if(all, std::back_inserter(free), &Tensor::requires_grad);
    Tensors results = total.requires_grad() ? torch::autograd::grad({total}, free, {}, false, false, true) : Tensors();
    results.push_back(total);
    return results;
  });
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<std::string> names;
  std::vector<int64_t> sizes;
  CLI::App app("Times distributions; run it from the repository's root");
  app.add_option("names", names, "by default all");
  app.add_option("--elements", sizes)->required()->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  for (const test::FamilyRow& row : test::family_table()) {
    if (!names.empty() && std::ranges::count(names, row.name) == 0) continue;
    const int64_t most = (row.traits & test::FamilyRow::kQuadrature) != 0 ? 2000 : INT64_MAX;
    for (const int64_t elements : sizes) time_family(row, std::min(elements, most));
  }
}
