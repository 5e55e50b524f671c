#include "report/fidelity_blocks.h"

#include "base/figures.h"
#include "base/text.h"

namespace relayout::report {
namespace {

using decision::FidelityComparison;
using decision::Sameness;

Cell divergence_cell(std::optional<double> percent) {
  return percent ? decision::format_divergence(*percent) : kNoFigure;
}

Cell basis_cell(const decision::SizeDivergence& size) {
  if (!size.divergence_percent) return {};
  return {size.text_only ? "text" : "log-probabilities", Tone::kMuted};
}

Grid sizes_grid() {
  return render::make_grid("", {"Layout", "Context"},
                           {"Prompts", "Divergence", "Limit", "Baseline's noise"},
                           {"Verdict", "By"});
}

void add_sizes(Grid& grid, const std::string& layout, const FidelityComparison& comparison) {
  for (const decision::SizeDivergence& size : comparison.sizes) {
    grid.table.rows.push_back(
        {layout, count_cell(size.document_tokens), count_cell(size.prompts),
         divergence_cell(size.divergence_percent), divergence_cell(size.limit_percent),
         divergence_cell(size.noise_percent), sameness_cell(size.verdict), basis_cell(size)});
  }
}

// Line breaks are part of what differs, and a cell has one line.
std::string with_visible_breaks(std::string_view text) {
  std::string shown;
  for (const char letter : text) shown += letter == '\n' ? "↵" : std::string(1, letter);
  return shown;
}

// The whole words with which both begin.
size_t shared_words(std::string_view a, std::string_view b) {
  if (a == b) return a.size();
  const size_t space = a.substr(0, std::ranges::mismatch(a, b).in1 - a.begin()).rfind(' ');
  return space == std::string_view::npos ? 0 : space;
}

Grid example_grid(const FidelityComparison& comparison, const std::string& before,
                  const std::string& after) {
  if (!comparison.worst) return {};
  const decision::Example& worst = *comparison.worst;
  Grid grid = render::make_grid(
      fmt::format("The worst example: {} tokens{}", format_number(worst.document_tokens),
                  worst.repeated ? ", repeated in a batch" : ""),
      {""}, {}, {before, after});
  const auto add = [&](std::string what, std::string_view a, std::string_view b, Tone tone) {
    if (a.empty() && b.empty()) return;
    grid.table.rows.push_back({std::move(what), Cell(with_visible_breaks(trim(a)), tone),
                               Cell(with_visible_breaks(trim(b)), tone)});
  };
  const size_t shared = shared_words(worst.before, worst.after);
  add("Prompt", worst.prompt_ending, worst.prompt_ending, Tone::kMuted);
  add("Alike", worst.before.substr(0, shared), worst.after.substr(0, shared), Tone::kPlain);
  add("Apart", worst.before.substr(shared), worst.after.substr(shared), Tone::kStrong);
  if (worst.position && worst.before_percent) {
    const auto likely = [](double percent) { return fmt::format("{:.1f}% likely", percent); };
    add(fmt::format("Token {}", *worst.position), "its choice: " + likely(*worst.before_percent),
        worst.after_percent ? "that token: " + likely(*worst.after_percent)
                            : "that token: not listed",
        Tone::kPlain);
  }
  return grid;
}

Grid noise_grid(const Entry& entry) {
  Grid grid =
      render::make_grid("", {"Context"}, {"Prompts", "Noise", "Default limit"}, {"By", "Note"});
  const std::vector<results::Round> rounds = entry.sample.rounds();
  for (const auto& size : decision::compare_fidelity(rounds, rounds, std::nullopt).sizes) {
    grid.table.rows.push_back({count_cell(size.document_tokens), count_cell(size.prompts),
                               divergence_cell(size.noise_percent),
                               divergence_cell(size.limit_percent), basis_cell(size),
                               Cell(size.note, Tone::kWarning)});
  }
  return grid;
}

}  // namespace

Cell sameness_cell(Sameness verdict) {
  constexpr Tone kTones[] = {Tone::kGood, Tone::kWarning, Tone::kBad};
  return {to_lower(name_of(verdict)), kTones[static_cast<int>(verdict)]};
}

Section fidelity_section(const std::string& suite, const FidelityComparison& comparison) {
  const auto& begins = comparison.begins_at_tokens;
  Section section{
      .title = "Suite " + suite,
      .lead = fmt::format("{}{}.", name_of(comparison.verdict),
                          begins ? " from " + format_number(*begins) + " tokens on" : "")};
  Grid sizes = sizes_grid();
  add_sizes(sizes, "", comparison);
  add_block(section, std::move(sizes));
  add_block(section, example_grid(comparison, "Old", "New"));
  return section;
}

void add_fidelity_blocks(Section& section, const SuiteView& suite) {
  Notes notes;
  Grid sizes = sizes_grid();
  std::vector<Grid> examples;
  for (const Entry& entry : suite.entries) {
    if (!entry.against_first || !entry.against_first->fidelity) continue;
    const FidelityComparison& comparison = *entry.against_first->fidelity;
    notes.items.push_back(fmt::format("{}: {}, as {}", entry.layout_label,
                                      name_of(comparison.verdict), sentence(comparison.message)));
    add_sizes(sizes, entry.layout_label, comparison);
    examples.push_back(
        example_grid(comparison, suite.entries.front().layout_label, entry.layout_label));
    examples.back().detail = comparison.verdict != Sameness::kDiverged;
  }
  if (notes.items.empty()) return add_block(section, noise_grid(suite.entries.front()));
  sizes.detail = true;
  add_block(section, std::move(notes));
  add_block(section, std::move(sizes));
  for (Grid& example : examples) add_block(section, std::move(example));
}

}  // namespace relayout::report
