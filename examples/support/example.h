#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace credence::examples {

struct Arguments {
  uint64_t seed = 0;
  std::filesystem::path out;  // an existing folder
  std::filesystem::path data;
};

/// Named figures, in the order in which they are reported.
using Metrics = std::vector<std::pair<std::string, double>>;

/// Reads --seed, --out (default out/NAME) and --data (default data/DEFAULT_DATA_FILE in the repository).
/// Ends the process after --help, and throws std::invalid_argument for a wrong command line.
Arguments parse_arguments(int argc, char** argv, const std::string& name, const std::string& default_data_file);

/// The body of an example's `main`. Prints the metrics and writes them to metrics.json in the output folder.
/// An exception becomes one line on stderr and the exit code 1.
int run_example(int argc, char** argv, const std::string& name, const std::string& default_data_file,
                const std::function<Metrics(const Arguments&)>& example);

}  // namespace credence::examples
