#include "training/ledger.h"

#include <credence/core/error.h>

namespace credence {

void Ledger::add(const Objective& objective, int64_t rows) {
  const std::span<const Tensor> terms = objective.terms();
  if (rows_ == 0) sums_.assign(terms.size(), 0);
  require(terms.size() == sums_.size(),
          "fit: the model reported {} loss terms for one batch and {} for the next; their number must not change "
          "within an epoch",
          sums_.size(), terms.size());
  for (size_t i = 0; i < terms.size(); ++i) sums_[i] += objective.term(i) * static_cast<double>(rows);
  rows_ += rows;
  last_ = &objective;
}

void Ledger::keep(const FitArchive& archive) {
  kept_kl_names_ = kl_names();
  kept_prior_names_ = prior_names();
  archive.keep("kl", kept_kl_names_);
  archive.keep("priors", kept_prior_names_);
  archive.keep("sums", sums_);
  archive.keep("rows", rows_);
}

void Ledger::close_epoch(History& history) {
  require(sums_.size() == 2 + kl_names().size() + prior_names().size(), "fit: the epoch's loss terms are incomplete");
  auto sum = sums_.begin();
  const auto next_mean = [&] { return *sum++ / static_cast<double>(rows_); };
  history.loss.push_back(next_mean());
  history.nll.push_back(next_mean());
  double unweighted = history.nll.back();
  for (const auto& [names, all] : {std::pair(&kl_names(), &history.kl), std::pair(&prior_names(), &history.priors)}) {
    // A term that a callback adds or removes is zero in the epochs without it.
    for (const std::string& name : *names) {
      std::vector<double>& series = (*all)[name];
      series.resize(history.loss.size());
      series.back() = next_mean();
      unweighted += series.back();
    }
    for (auto& [name, series] : *all) series.resize(history.loss.size());
  }
  history.negative_elbo.push_back(unweighted);
  rows_ = 0;
}

}  // namespace credence
