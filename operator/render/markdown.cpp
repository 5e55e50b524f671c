#include <fmt/format.h>

#include "base/text.h"
#include "render/document.h"

namespace relayout::render {
namespace {

// Whether the character could start markup, a link or a mention where it stands.
bool is_markup(std::string_view text, size_t at) {
  const char letter = text[at];
  const std::string_view before = text.substr(0, at);
  const std::string_view after = text.substr(at + 1);
  if (std::string_view("\\`*_[]<>|#~&$@").find(letter) != std::string_view::npos) return true;
  if (letter == ':') return after.starts_with("//");
  if (letter == '.' && at >= 3 && to_lower(before.substr(at - 3)) == "www") return true;

  // What is left is special only as a list's marker, or as a rule.
  const bool ends_marker = after.empty() || after.starts_with(' ');
  if (letter == '-' || letter == '+') return at == 0 && (ends_marker || after.starts_with('-'));
  return (letter == '.' || letter == ')') && at > 0 && ends_marker &&
         before.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string markdown_text(std::string_view text) {
  const std::string clean{trim(printable(text))};
  std::string out;
  for (size_t at = 0; at < clean.size(); ++at) {
    if (is_markup(clean, at)) out += '\\';
    out += clean[at];
  }
  return out;
}

std::string wrapped_in(std::string_view before, std::string_view text, std::string_view after) {
  const std::string escaped = markdown_text(text);
  return escaped.empty() ? "" : fmt::format("{}{}{}", before, escaped, after);
}

std::string to_markdown(const Notes& notes) {
  std::string out;
  for (const std::string& item : notes.items) out += wrapped_in("- ", item, "\n");
  return out.empty() ? out : out + '\n';
}

std::string to_markdown(const Grid& grid) {
  std::string header = "|";
  std::string rule = "|";
  for (const Column& column : grid.table.columns) {
    header += fmt::format(" {} |", markdown_text(column.title));
    rule += column.align == Align::kRight ? "---:|" : "---|";
  }
  std::string out = fmt::format("{}{}\n{}\n", wrapped_in("### ", grid.title, "\n\n"), header, rule);
  for (const auto& row : grid.table.rows) {
    out += '|';
    for (const Cell& cell : row) {
      const std::string_view stress =
          cell.tone == Tone::kGood || cell.tone == Tone::kBad ? "**" : "";
      out += fmt::format(" {} |", wrapped_in(stress, cell.text, stress));
    }
    out += '\n';
  }
  return out + '\n';
}

std::string to_markdown(const Excerpt& excerpt) {
  std::string fence = "```";
  while (excerpt.text.find(fence) != std::string::npos) fence += '`';
  std::string out = fmt::format("{}{}text\n", wrapped_in("### ", excerpt.title, "\n\n"), fence);
  for (const std::string_view line : split(excerpt.text, '\n')) out += printable(line) + '\n';
  return out + fence + "\n\n";
}

std::string to_markdown(const BarChart&) { return ""; }
std::string to_markdown(const Plot&) { return ""; }

std::string section_markdown(const Section& section) {
  std::string out = wrapped_in("## ", section.title, "\n\n") + wrapped_in("", section.lead, "\n\n");
  for (const Block& block : section.blocks) {
    out += std::visit([](const auto& content) { return to_markdown(content); }, block);
  }
  return out;
}

}  // namespace

std::string render_markdown(const Document& document) {
  std::string out =
      wrapped_in("# ", document.title, "\n\n") + wrapped_in("", document.subtitle, "\n\n") +
      wrapped_in("**", document.verdict.text, "**\n\n") + wrapped_in("", document.message, "\n\n") +
      wrapped_in("", document.consequence, "\n\n") + section_markdown(document.summary);
  if (!document.caveats.empty()) out += "## Caveats\n\n" + to_markdown(Notes{document.caveats});
  for (const Section& section : document.sections) out += section_markdown(section);
  if (out.ends_with("\n\n")) out.pop_back();
  return out;
}

}  // namespace relayout::render
