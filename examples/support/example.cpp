#include "support/example.h"

#include <c10/util/Exception.h>
#include <credence/core/error.h>
#include <credence/save/checkpoint.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

namespace credence::examples {
namespace {

// CLI11's own conversion reads 010 as octal.
template <class Integer>
std::optional<Integer> parse_decimal(const std::string& text) {
  Integer value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && *end == '\0' ? std::optional(value) : std::nullopt;
}

uint64_t parse_seed(const std::string& text) {
  if (const auto seed = parse_decimal<uint64_t>(text)) return *seed;
  refuse("--seed is {:?}, but must be a whole number from 0 to 2^64 - 1", text);
}

void report(const Metrics& metrics, const std::filesystem::path& folder) {
  auto json = nlohmann::ordered_json::object();
  for (const auto& [name, value] : metrics) {
    fmt::print("{}: {:.6g}\n", name, value);
    json[name] = value;
  }
  const auto path = folder / "metrics.json";
  std::ofstream file(path);
  file << json.dump(2) << '\n' << std::flush;
  require(file.good(), "cannot write {}", path.string());
  fmt::print("The results are in {}\n", folder.string());
}

struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::filesystem::path checkpoint_path(const Arguments& arguments, int fit) {
  return arguments.out / fmt::format("checkpoint-{}.safetensors", fit);
}

/// A run without --resume starts afresh, but a forgotten flag should not cost the work.
void put_checkpoints_aside(const Arguments& arguments) {
  int fit = 1;
  for (; std::filesystem::exists(checkpoint_path(arguments, fit)); ++fit)
    std::filesystem::rename(checkpoint_path(arguments, fit), checkpoint_path(arguments, fit) += ".old");
  if (fit > 1) fmt::print("Starting afresh, without --resume. The earlier checkpoints now end in .old\n");
}

int fail(const std::string& name, std::string message) {
  std::ranges::replace(message, '\n', ' ');
  const auto prefix = name + ": ";  // some of CLI11's messages have it already
  fmt::print(stderr, "{}{}\n", message.starts_with(prefix) ? "" : prefix, message);
  return 1;
}

}  // namespace

std::optional<int64_t> whole_number(const std::string& text) { return parse_decimal<int64_t>(text); }

int64_t Arguments::integer(const std::string& name, int64_t least) const {
  const std::string& text = flags.at(name);
  if (const auto value = whole_number(text); value && *value >= least) return *value;
  refuse("{} is {:?}, but must be a whole number of at least {}", name, text, least);
}

FitOptions Arguments::resumable(FitOptions options) const {
  const auto end_example = [folder = out](FitState& state) {
    if (!state.interrupt) return;
    throw Interrupted(
        fmt::format("stopped after step {}. The work is in {}; run the same command with --resume to go on",
                    state.history.steps, folder.string()));
  };
  options.callbacks().insert(
      options.callbacks().end(),
      {callbacks::checkpoint(checkpoint_path(*this, ++fits)), callbacks::stop_on_signal(), {.on_finish = end_example}});
  return options;
}

Arguments parse_arguments(int argc, char** argv, const std::string& name, const std::string& default_data_file,
                          const std::vector<Flag>& flags) {
  std::string seed = "0";
  std::string out = "out/" + name;
  std::string data = default_data_file.empty() ? "" : CREDENCE_DATA_DIR "/" + default_data_file;
  CLI::App app("", name);
  app.option_defaults()->always_capture_default();
  app.add_option("--seed", seed, "Seed of the random numbers")->type_name("N");
  app.add_option("--out", out, "Folder for the plots and metrics.json")->type_name("DIR");
  app.add_option("--data", data, "CSV, TSV or whitespace-separated table, plain or gzipped")->type_name("FILE");
  bool resume = false;
  app.add_flag("--resume", resume, "Go on from where Ctrl-C, or a crash, ended the last run with this --out");
  std::map<std::string, std::string> values;
  for (const Flag& flag : flags) {
    if (flag.default_value) values[flag.name] = *flag.default_value;
    const auto keep = [&values, &flag](const std::string& text) { values[flag.name] = text; };
    app.add_option_function<std::string>(flag.name, keep, flag.help)
        ->type_name(flag.placeholder)
        ->default_str(flag.default_value.value_or(""));
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  } catch (const CLI::ParseError& error) {
    refuse("{}; --help lists the options", error.what());
  }
  Arguments arguments{.seed = parse_seed(seed), .out = out, .data = data, .flags = std::move(values), .resume = resume};
  std::error_code error;
  std::filesystem::create_directories(arguments.out, error);
  require(!error, "--out is {:?}, but that folder cannot be created: {}", out, error.message());
  return arguments;
}

int run_example(int argc, char** argv, const std::string& name, const std::string& default_data_file,
                const std::function<Metrics(const Arguments&)>& example, const std::vector<Flag>& flags) {
  try {
    const auto arguments = parse_arguments(argc, argv, name, default_data_file, flags);
    if (!arguments.resume) put_checkpoints_aside(arguments);
    report(example(arguments), arguments.out);
    for (int fit = arguments.fits; fit > 0; --fit) std::filesystem::remove(checkpoint_path(arguments, fit));
    return 0;
  } catch (const Interrupted& interrupted) {
    fail(name, interrupted.what());
    return 130;
  } catch (const c10::Error& error) {
    return fail(name, error.what_without_backtrace());
  } catch (const std::exception& error) {
    return fail(name, error.what());
  }
}

}  // namespace credence::examples
