#pragma once

#include <credence/core/operand.h>

// What the families that take logits share.
namespace credence::dist {

/// log(p / (1 - p)), for p in [0, 1].
Tensor logits_from_probs(std::string_view owner, const Tensor& probs);
/// log p, for probabilities along the last dimension that need not sum to 1.
Tensor category_logits_from_probs(std::string_view owner, const Tensor& probs);

/// The event shape [K] of a parameter [..., K].
Shape category_shape(std::string_view owner, std::string_view name, const Tensor& parameter);

/// Infinities pass: they stand for the probabilities 0 and 1.
void require_logits(std::string_view owner, std::string_view name, const Tensor& logits);
void require_category_logits(std::string_view owner, const Tensor& logits);

/// table[..., index], where the int64 `index` broadcasts with the other dimensions of the table.
Tensor look_up(const Tensor& table, const Tensor& index);

}  // namespace credence::dist
