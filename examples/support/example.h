#pragma once

#include <credence/training/fit.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace credence::examples {

/// An option of one example, as in {"--layers", "L", "Number of GP layers", "2"}.
struct Flag {
  std::string name, placeholder, help;
  std::optional<std::string> default_value{};
};

struct Arguments {
  uint64_t seed = 0;
  std::filesystem::path out;   // an existing folder
  std::filesystem::path data;  // empty if it was not given and there is no default file
  /// The example's own flags that were given or have a default, by name with the dashes.
  std::map<std::string, std::string> flags{};
  bool resume = false;
  mutable int fits = 0;  // for which resumable() was called

  /// The options for the example's next fit, with a checkpoint in the output folder. Ctrl-C then ends the example after
  /// the present step, and --resume goes on from there.
  [[nodiscard]] FitOptions resumable(FitOptions options = {}) const;

  /// The value of a flag in `flags`, which must be a whole number of at least `least`.
  [[nodiscard]] int64_t integer(const std::string& name, int64_t least) const;
};

/// The whole of `text` as a decimal number, if it is one.
std::optional<int64_t> whole_number(const std::string& text);

/// Named figures, in the order in which they are reported.
using Metrics = std::vector<std::pair<std::string, double>>;

/// Reads --seed, --out (default out/NAME), --data (default data/DEFAULT_DATA_FILE in the repository), --resume and
/// `flags`. Ends the process after --help, and throws std::invalid_argument for a wrong command line.
Arguments parse_arguments(int argc, char** argv, const std::string& name, const std::string& default_data_file,
                          const std::vector<Flag>& flags = {});

/// The body of an example's `main`. Prints the metrics and writes them to metrics.json in the output folder.
/// An exception becomes one line on stderr and the exit code 1, an interruption one line and 130.
int run_example(int argc, char** argv, const std::string& name, const std::string& default_data_file,
                const std::function<Metrics(const Arguments&)>& example, const std::vector<Flag>& flags = {});

}  // namespace credence::examples
