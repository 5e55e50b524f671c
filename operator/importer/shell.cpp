#include "importer/shell.h"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "importer/words.h"

namespace relayout::importer {
namespace {

BadInput too_long_a_command() {
  return BadInput(
      "this is too long for a command: the limit is {} MiB and {} words, with variables expanded",
      kMaxShellBytes >> 20, format_number(kMaxShellWords));
}

// Undoes what word processors and web pages do to a command.
std::string plain_text(std::string_view text) {
  std::vector<std::pair<std::string_view, std::string_view>> changes = {
      {"\r\n", "\n"},
      {"\r", "\n"},
      {"\u00a0", " "},
      {"\u200b", ""},
      // The first that matches is taken. A long dash stands for both hyphens, or for one of them.
      {" \u2013-", " --"},
      {" \u2014-", " --"},
      {" \u2013", " --"},
      {" \u2014", " --"}};
  // Beside straight quotes, curly ones are content.
  if (text.find_first_of("'\"") == text.npos) {
    changes.insert(changes.end(), {{"‘", "'"}, {"’", "'"}, {"“", "\""}, {"”", "\""}});
  }
  std::string plain;
  while (!text.empty()) {
    const auto change = std::ranges::find_if(
        changes, [&](const auto& candidate) { return text.starts_with(candidate.first); });
    plain += change == changes.end() ? text.substr(0, 1) : change->second;
    text.remove_prefix(change == changes.end() ? 1 : change->first.size());
  }
  return plain;
}

class Splitter {
 public:
  Splitter(std::string_view text, ShellState state, const ShellVisitor& visit)
      : text_(text), rest_(text), state_(std::move(state)), visit_(visit) {}

  void run() {
    start_line(/*continued=*/false);
    while (!rest_.empty()) step();
    end_command();
  }

 private:
  using Block = ShellState::Block;

  void step() {
    const char next = rest_[0];
    if (skip_continuation()) return;
    if (next == '\n') {
      end_word();
      rest_.remove_prefix(1);
      start_line(/*continued=*/false);
    } else if (next == ' ' || next == '\t') {
      end_word();
      rest_.remove_prefix(1);
    } else if (next == '#' && !word_) {
      skip_comment();
    } else if (next == '<' || next == '>' || rest_.starts_with("&>")) {
      read_angle_bracket();
    } else if (next == ';' || next == '&' || next == '|') {
      read_separator();
    } else if (next == '(') {
      read_opening();
    } else if (next == ')') {
      read_closing();
    } else if (next == '\'') {
      append(take_through('\'').substr(1));
      word_->text.pop_back();
    } else if (next == '"') {
      read_double_quotes();
    } else if (next == '$' || next == '`') {
      read_expansion(/*quoted=*/false);
    } else {
      if (next == '\\' && rest_.size() > 1) rest_.remove_prefix(1);
      append(take(1));
    }
  }

  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_through(char closer) {
    const size_t end = rest_.find(closer, 1);
    if (end == rest_.npos) fail_unclosed(rest_);
    return take(end + 1);
  }

  auto line_of(std::string_view from) const {
    return 1 + std::count(text_.data(), from.data(), '\n');
  }

  [[noreturn]] void fail_unclosed(std::string_view from) const {
    throw BadInput("line {}: the {} is never closed", line_of(from), from[0]);
  }

  void spend(size_t bytes) {
    size_ += bytes;
    if (size_ > kMaxShellBytes) throw too_long_a_command();
  }

  void append(std::string_view text, bool unresolved = false) {
    spend(text.size());
    if (!word_) word_.emplace();
    word_->text += text;
    word_->unresolved |= unresolved;
  }

  void end_word() {
    if (!word_) return;
    if (++words_ > kMaxShellWords) throw too_long_a_command();
    if (std::exchange(names_document_, false)) document_end_ = word_->text;
    if (!std::exchange(redirecting_, false)) command_.push_back(std::move(*word_));
    word_.reset();
  }

  void end_command() {
    end_word();
    redirecting_ = false;
    open_parentheses_ = 0;
    if (command_.empty()) return;
    const ShellCommand command = std::exchange(command_, {});
    awaits_command_ = false;
    if (command[0].text == document_end_ && state_.close(Block::kDocument)) {
      return document_end_.clear();
    }
    may_have_failed_ |= !is_shell_setup(command);
    state_.follow(command);
    visit_(command, state_);
  }

  // Of commands joined by && and ||.
  void end_chain() {
    end_command();
    may_have_failed_ = false;
    while (state_.close(Block::kChain)) {
    }
  }

  void read_separator() {
    const std::string_view sign = take(is_one_of(rest_.substr(0, 2), {"&&", "||", ";;"}) ? 2 : 1);
    if (sign[0] == ';' || sign == "&") {
      end_chain();
      if (sign == ";;" && state_.close(Block::kBranch)) state_.open(Block::kBranch);
      return;
    }
    end_command();
    if (sign == "||") state_.close(Block::kChain);
    if (sign == "||" || (sign == "&&" && may_have_failed_)) state_.open(Block::kChain);
    awaits_command_ = true;
  }

  void read_opening() {
    if (word_ && changes_variable(word_->text) && word_->text.ends_with('=')) {
      throw BadInput(
          "line {}: {}( makes an array, which import does not follow; write its words "
          "in the engine's command",
          line_of(rest_), ellipsize(word_->text, 100));
    }
    if (rest_.starts_with("()") && command_.size() + word_.has_value() <= 2) {
      take(2);
      end_word();
      command_.clear();
      state_.open(Block::kFunction);
    } else if (!word_ && bare_command(command_).empty()) {
      take(1);
      end_command();
      state_.open(Block::kSubshell);
    } else {
      ++open_parentheses_;
      append(take(1));
    }
  }

  void read_closing() {
    if (open_parentheses_ > 0) {
      --open_parentheses_;
      return append(take(1));
    }
    take(1);
    end_chain();
    state_.close(Block::kSubshell);  // Without one, this was a pattern of `case`.
  }

  void skip_comment() { take(rest_.find('\n')); }

  // A terminal shows "> " before every continued line, and a script before a file's name.
  bool is_prompt(bool continued) const {
    if (!continued || had_prompt_) return true;
    const size_t end = std::min(rest_.find('\n'), rest_.size());
    return trim(rest_.substr(1, end - 1)).starts_with('-') || rest_.substr(end).starts_with("\n> ");
  }

  // Skips to the next word that is not a prompt, a fence or a comment, and decides whether it
  // belongs to the command so far.
  void start_line(bool continued) {
    bool has_prompt = false;
    while (true) {
      if (mentions(take(rest_.find_first_not_of(" \t\n")), {"\n"})) has_prompt = false;
      if (rest_.starts_with('#') || rest_.starts_with("```")) {
        skip_comment();
      } else if (rest_.starts_with("> ") && !has_prompt && is_prompt(continued)) {
        had_prompt_ = has_prompt = true;
        take(1);
      } else if (rest_.starts_with('!')) {  // a notebook's prompt
        take(1);
      } else {
        break;
      }
    }
    had_prompt_ = has_prompt;
    if (continued || rest_.starts_with('-')) return;
    if (!awaits_command_ || !command_.empty()) end_chain();
    // A here-document may be a script, or only a file that looks like one.
    if (!document_end_.empty() && !state_.is_inside(Block::kDocument))
      state_.open(Block::kDocument);
  }

  // As sh, cmd and PowerShell write it, also with spaces or a comment after it.
  bool skip_continuation() {
    if (rest_[0] != '\\' && (word_ || (rest_[0] != '^' && rest_[0] != '`'))) return false;
    const size_t end = std::min(rest_.find_first_not_of(" \t", 1), rest_.size());
    const bool has_comment = !word_ && end > 1 && rest_.substr(end).starts_with('#');
    if (end < rest_.size() && rest_[end] != '\n' && !has_comment) return false;
    take(end);
    const bool splits_word = word_ && end == 1 && rest_.size() > 1 &&
                             std::string_view(" \t\n->").find(rest_[1]) == rest_.npos;
    if (splits_word) {
      take(1);
    } else {
      end_word();
      start_line(/*continued=*/true);
    }
    return true;
  }

  void read_angle_bracket() {
    if (rest_[0] == '<') {
      // As in <your token>, but not in "<in >out" or "<in 2>log".
      const std::string_view inside = rest_.substr(1, rest_.find_first_of("<>\n;&|", 1) - 1);
      if (!inside.empty() && rest_.substr(1 + inside.size()).starts_with('>') &&
          trim(inside) == inside && !inside.ends_with(" 1") && !inside.ends_with(" 2")) {
        return append(take(inside.size() + 2), true);
      }
    }
    if (word_ && (word_->text == "1" || word_->text == "2") && rest_[0] == '>') word_.reset();
    end_word();
    names_document_ = take(rest_.find_first_not_of("<>&")) == "<<";
    if (names_document_ && rest_.starts_with('-')) take(1);
    redirecting_ = true;
  }

  void read_double_quotes() {
    const std::string_view opening = take(1);
    append("");
    while (!rest_.starts_with('"')) {
      if (rest_.empty()) fail_unclosed(opening);
      if (rest_[0] == '$' || rest_[0] == '`') {
        read_expansion(/*quoted=*/true);
      } else if (rest_.starts_with("\\\n")) {
        take(2);
      } else {
        const bool escape = rest_[0] == '\\' && rest_.size() > 1 &&
                            std::string_view("$`\"\\").find(rest_[1]) != rest_.npos;
        if (escape) take(1);
        append(take(1));
      }
    }
    take(1);
  }

  void read_expansion(bool quoted) {
    if (rest_[0] == '`') {
      const std::string_view command = take_through('`');
      // `# note` is the usual way to comment one of several continued lines.
      if (!command.starts_with("`#")) append(command, true);
    } else if (rest_.starts_with("$(")) {
      const std::string_view written = take_parentheses();
      if (written.starts_with("$((")) forget_assigned_in(written);
      append(written, true);
    } else if (rest_.starts_with("${")) {
      if (rest_.find('}') == rest_.npos) fail_unclosed(rest_.substr(1));
      const std::string_view written = take_through('}');
      expand(written, written.substr(2, written.size() - 3), quoted);
      forget_assigned_in(written);
    } else if (const size_t length = name_length(rest_.substr(1))) {
      const std::string_view written = take(1 + length);
      expand(written, written.substr(1), quoted);
    } else if (rest_.size() > 1 && std::string_view("@*123456789").find(rest_[1]) != rest_.npos) {
      append(take(2), true);
    } else {
      append(take(1));
    }
  }

  // As in ${NAME:=8} and $((NAME *= 2)).
  void forget_assigned_in(std::string_view text) {
    while (!text.empty()) {
      const std::string name(text.substr(0, name_length(text)));
      text.remove_prefix(std::max<size_t>(name.size(), 1));
      if (name.empty()) continue;
      const std::string_view sign =
          text.substr(std::min(text.find_first_not_of(' '), text.size()), 2);
      if ((sign.starts_with('=') && sign != "==") ||
          is_one_of(sign, {":=", "+=", "-=", "*=", "/=", "++", "--"})) {
        state_.forget(name);
      }
    }
  }

  std::string_view take_parentheses() {
    int depth = 0;
    for (size_t at = 1; at < rest_.size(); ++at) {
      depth += (rest_[at] == '(') - (rest_[at] == ')');
      if (depth == 0) return take(at + 1);
    }
    fail_unclosed(rest_.substr(1));
  }

  // `expression` is NAME or NAME:-DEFAULT.
  ShellWord value_of(std::string_view written, std::string_view expression) const {
    const size_t length = name_length(expression);
    const ShellWord* known = state_.find(expression.substr(0, length));
    const std::string_view suffix = expression.substr(length);
    const bool has_default = length > 0 && suffix.starts_with(":-");
    if (known && (suffix.empty() || (has_default && !known->text.empty()))) return *known;
    if (has_default && (known || !state_.has_others()) &&
        !mentions(suffix, {"$", "`", "'", "\""})) {
      return {std::string(suffix.substr(2))};
    }
    return {std::string(written), true, known && known->conditional};
  }

  void expand(std::string_view written, std::string_view expression, bool quoted) {
    const ShellWord value = value_of(written, expression);
    if (quoted || value.unresolved || (word_ && changes_variable(word_->text))) {
      append(value.text, value.unresolved);
      word_->conditional |= value.conditional;
      return;
    }
    for (const char& letter : value.text) {
      if (std::isspace(static_cast<unsigned char>(letter))) {
        spend(1);
        end_word();
      } else {
        append({&letter, 1});
      }
    }
  }

  std::string_view text_;
  std::string_view rest_;
  ShellState state_;
  const ShellVisitor& visit_;
  ShellCommand command_;
  std::optional<ShellWord> word_;
  int open_parentheses_ = 0;      // that are only text
  bool redirecting_ = false;      // the next word is a file
  bool had_prompt_ = false;       // on the line before
  bool may_have_failed_ = false;  // a command of this chain
  bool awaits_command_ = false;   // after a pipe, && or ||
  bool names_document_ = false;   // after <<
  std::string document_end_;
  size_t size_ = 0;
  size_t words_ = 0;
};

}  // namespace

void walk_shell(std::string_view text, ShellState state, const ShellVisitor& visit) {
  if (text.size() > kMaxShellBytes) throw too_long_a_command();
  const std::string plain = plain_text(text);
  Splitter(plain, std::move(state), visit).run();
}

std::vector<ShellCommand> split_shell(std::string_view text) {
  std::vector<ShellCommand> commands;
  walk_shell(text, {},
             [&](const ShellCommand& command, const ShellState&) { commands.push_back(command); });
  return commands;
}

}  // namespace relayout::importer
