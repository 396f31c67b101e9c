#pragma once

#include <credence/save/register.h>

// The names in these tables, and those of the options, are the file format. Never change or reuse one.
namespace credence::saving {

std::vector<Kind> layer_kinds();
std::vector<Kind> part_kinds();
std::vector<Kind> stock_kinds();
std::vector<Kind> sts_kinds();

// Null unless it is built in or registered. A kind lives as long as the program.
const Kind* find_kind(const std::string& name);
const Kind* find_kind(const torch::nn::Module& module);

}  // namespace credence::saving
