#include <ATen/ATen.h>
#include <credence/core/error.h>
#include <credence/diagnostics/draws.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <numeric>
#include <set>

#include "core/element_names.h"
#include "core/replace_file.h"
#include "diagnostics/elements.h"

namespace credence {
namespace {

/// Our names and CmdStan's, in its order. Its readers take a file that has all as the output of HMC.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> kStanStatistics = {
    {{"lp", "lp__"},
     {"acceptance_rate", "accept_stat__"},
     {"step_size", "stepsize__"},
     {"tree_depth", "treedepth__"},
     {"n_steps", "n_leapfrog__"},
     {"diverging", "divergent__"},
     {"energy", "energy__"}}};

/// The format has no quoting, and gives meaning to . : , and a final __. A spreadsheet would run a name that starts
/// with = + - or @. So only letters, digits and _ are kept, and a name never starts with a digit.
std::string column_stem(std::string_view name) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto is_kept = [&](char c) {
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) >= 128;
  };
  std::string stem(name);
  std::ranges::replace_if(stem, std::not_fn(is_kept), '_');
  if (stem.empty() || is_digit(stem.front())) stem = "_" + stem;
  return stem.ends_with("__") ? stem + "1" : stem;
}

class Columns {
 public:
  void add(const std::string& stem, std::string_view ending, const Tensor& draws) {
    std::string name = fmt::format("{}{}", stem, ending);
    for (int copy = 2; !taken_.insert(name).second; ++copy) name = fmt::format("{}_{}{}", stem, copy, ending);
    // Elements go with the first index fastest, and count from 1.
    Shape order(draws.dim());
    std::iota(order.begin(), order.end(), 0);
    std::reverse(order.begin() + 2, order.end());
    const Tensor& reversed = tensors_.emplace_back(draws.permute(order));
    const at::IntArrayRef shape = reversed.sizes().slice(2);
    for (int64_t element = 0, count = c10::multiply_integers(shape); element < count; ++element) {
      header_ += (header_.empty() ? "" : ",") + name;
      const Shape indices = indices_of(element, shape);
      for (size_t axis = indices.size(); axis-- > 0;) header_ += fmt::format(".{}", indices[axis] + 1);
    }
  }

  [[nodiscard]] const std::string& header() const { return header_; }

  void write_rows(std::ostream& stream, int64_t chain) const {
    std::vector<Tensor> parts;
    parts.reserve(tensors_.size());
    for (const Tensor& tensor : tensors_) {
      if (tensor.numel() > 0) parts.push_back(diagnostics::plain_doubles(tensor[chain]).view({tensor.size(1), -1}));
    }
    const Tensor table = at::cat(parts, 1);
    for (int64_t draw = 0; draw < table.size(0); ++draw) {
      const std::span<const double> row(table.const_data_ptr<double>() + draw * table.size(1), table.size(1));
      stream << fmt::format("{}\n", fmt::join(row, ","));
    }
  }

 private:
  std::set<std::string> taken_;
  std::string header_;
  std::vector<Tensor> tensors_;
};

Columns columns_of(const Draws& draws) {
  Columns columns;
  const Values& statistics = draws.statistics();
  // Readers know the header by its first name.
  if (!statistics.contains("lp")) columns.add("lp__", "", at::full({draws.chains(), draws.size()}, NAN, at::kDouble));
  for (const auto& [ours, theirs] : kStanStatistics) {
    if (statistics.contains(ours)) columns.add(std::string(theirs), "", statistics[ours]);
  }
  for (const auto& [name, tensor] : statistics) {
    const auto is_named = [&wanted = name](const auto& entry) { return entry.first == wanted; };
    if (tensor.dim() == 2 && std::ranges::none_of(kStanStatistics, is_named))
      columns.add(column_stem(name), "__", tensor);
  }
  for (const auto& [name, tensor] : draws.values()) columns.add(column_stem(name), "", tensor);
  return columns;
}

void write_text(const std::filesystem::path& path, const std::function<void(std::ostream&)>& write) {
  saving::replace_file(path, [&](const std::filesystem::path& partial, int /*descriptor*/) {
    std::ofstream stream(partial, std::ios::binary);
    write(stream);
    stream.close();
    saving::check_call(!stream.fail());
  });
}

}  // namespace

void Draws::write_csv(const std::filesystem::path& folder) const {
  require(size() > 0, "write_csv: there are no draws");
  const Columns columns = columns_of(*this);
  const bool is_hmc =
      std::ranges::all_of(kStanStatistics, [&](const auto& entry) { return statistics().contains(entry.first); });
  const std::string_view algorithm = is_hmc ? "hmc" : "fixed_param";
  // Readers count the draws at the greatest depth, so it is one that no draw has unless the sampler reached it.
  int64_t max_depth = 0;
  if (is_hmc) {
    const Tensor* reached = statistics().find("reached_max_treedepth");
    const auto deepest = statistics()["tree_depth"].max().item<int64_t>();
    max_depth = reached != nullptr && reached->any().item<bool>() ? deepest : std::max<int64_t>(deepest + 1, 10);
  }
  try {
    std::filesystem::create_directories(folder);
    std::vector<std::string> files;
    for (int64_t chain = 0; chain < chains(); ++chain) {
      write_text(folder / files.emplace_back(fmt::format("chain_{}.csv", chain + 1)), [&](std::ostream& stream) {
        stream << fmt::format(
            "# model = credence\n# method = sample\n# num_samples = {}\n# num_warmup = 0\n# save_warmup = 0\n"
            "# thin = 1\n# algorithm = {}\n# id = {}\n{}\n{}",
            size(), algorithm, chain + 1, columns.header(), is_hmc ? "# Adaptation terminated\n" : "");
        columns.write_rows(stream, chain);
        stream << "#\n# Written by Credence\n";
      });
    }
    write_text(folder / "chain_1_config.json", [&](std::ostream& stream) {
      stream << fmt::format(
          R"({{"model_name": "credence", "stan_major_version": "2", "stan_minor_version": "0", "stan_patch_version": "0",
 "id": 1, "output": {{"file": "{}"}},
 "method": {{"value": "sample", "sample": {{"algorithm": "{}", "num_samples": {}, "num_warmup": 0, "num_chains": {},
                                          "max_depth": {}}}}}}}
)",
          fmt::join(files, ","), algorithm, size(), chains(), max_depth);
    });
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(fmt::format("write_csv: cannot write to {}: {}", folder.string(), error.what()));
  }
}

}  // namespace credence
