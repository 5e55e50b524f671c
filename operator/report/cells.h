// The cells that several tables share. An unknown figure is a dash, never a zero.
#pragma once

#include <optional>

#include "decision/comparison.h"
#include "decision/decision.h"
#include "render/document.h"

namespace relayout::report {

using render::BarChart;
using render::Cell;
using render::Grid;
using render::kNoFigure;
using render::Notes;
using render::Plot;
using render::Section;
using render::ShortForm;
using render::Tone;

Cell figure_cell(std::optional<double> value);
Cell count_cell(std::optional<int64_t> count);
Cell latency_cell(std::optional<double> milliseconds);
Cell latency_cell(const std::optional<results::Percentiles>& latency,
                  double results::Percentiles::* which);
Cell memory_cell(std::optional<double> bytes);
Cell cost_cell(std::optional<double> cost);
Cell percent_cell(std::optional<double> percent);
Cell change_cell(std::optional<double> percent, Tone tone = Tone::kPlain);
Cell interval_cell(std::optional<double> low, std::optional<double> high);
// "191/192".
Cell validity_cell(int64_t valid, int64_t requests);
// The change, or "withheld".
Cell change_cell(const decision::CaseComparison& comparison);
Tone tone_of(decision::Verdict verdict);
Tone tone_of(const decision::Assessment& layout);
// "NoCandidatePassed" is "No candidate passed".
std::string spelled_out(std::string_view camel);

}  // namespace relayout::report
