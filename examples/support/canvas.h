#pragma once

#include <deque>
#include <filesystem>

#include "support/figure.h"

/// Draws the panels with PLplot, and writes them as PNG. It lies in a module that is loaded on first use, since PLplot
/// brings dozens of libraries.
extern "C" void credence_draw_figure(const std::deque<credence::examples::Panel>& panels,
                                     const credence::examples::FigureOptions& options,
                                     const std::filesystem::path& path);
