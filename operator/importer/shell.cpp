#include "importer/shell.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace relayout::importer {
namespace {

BadInput too_long_a_command() {
  return BadInput(
      "this is too long for a command: the limit is {} MiB and {} words, with variables expanded",
      kMaxShellBytes >> 20, format_number(kMaxShellWords));
}

size_t name_length(std::string_view text) {
  if (text.empty() || std::isdigit(static_cast<unsigned char>(text[0]))) return 0;
  const auto in_name = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  return std::ranges::find_if_not(text, in_name) - text.begin();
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
  explicit Splitter(std::string_view text) : text_(text), rest_(text) {}

  std::vector<ShellCommand> run() {
    start_line(/*continued=*/false);
    while (!rest_.empty()) step();
    end_command();
    return std::move(commands_);
  }

 private:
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
      end_command();
      rest_.remove_prefix(1);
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

  [[noreturn]] void fail_unclosed(std::string_view from) const {
    const auto line = 1 + std::count(text_.data(), from.data(), '\n');
    throw BadInput("line {}: the {} is never closed", line, from[0]);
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
    if (!std::exchange(redirecting_, false)) command_.push_back(std::move(*word_));
    word_.reset();
  }

  void end_command() {
    end_word();
    redirecting_ = false;
    for (const ShellWord& word : command_) {
      if (word.text == "export" || word.text == "$") continue;
      if (!is_assignment(word.text)) break;
      const size_t equals = word.text.find('=');
      variables_[word.text.substr(0, equals)] = {word.text.substr(equals + 1), word.unresolved};
    }
    if (!command_.empty()) commands_.push_back(std::exchange(command_, {}));
  }

  void skip_comment() { take(rest_.find('\n')); }

  // Skips to the next word that is not a prompt, a fence or a comment, and decides whether it
  // belongs to the command so far.
  void start_line(bool continued) {
    while (true) {
      take(rest_.find_first_not_of(" \t\n"));
      if (rest_.starts_with('#') || rest_.starts_with("```")) {
        skip_comment();
      } else if (rest_.starts_with("> ") || rest_.starts_with('!')) {  // "!" is a notebook's prompt
        take(1);
      } else {
        break;
      }
    }
    if (!continued && !rest_.starts_with('-')) end_command();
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
      const size_t end = rest_.find_first_of("<> \n", 1);
      if (end != rest_.npos && end > 1 && rest_[end] == '>') return append(take(end + 1), true);
    }
    if (word_ && (word_->text == "1" || word_->text == "2") && rest_[0] == '>') word_.reset();
    end_word();
    take(rest_.find_first_not_of("<>&"));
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
      append(take_parentheses(), true);
    } else if (rest_.starts_with("${")) {
      if (rest_.find('}') == rest_.npos) fail_unclosed(rest_.substr(1));
      const std::string_view written = take_through('}');
      expand(written, written.substr(2, written.size() - 3), quoted);
    } else if (const size_t length = name_length(rest_.substr(1))) {
      const std::string_view written = take(1 + length);
      expand(written, written.substr(1), quoted);
    } else if (rest_.size() > 1 && std::string_view("@*123456789").find(rest_[1]) != rest_.npos) {
      append(take(2), true);
    } else {
      append(take(1));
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
  void expand(std::string_view written, std::string_view expression, bool quoted) {
    const size_t dash = expression.find(":-");
    const auto found = variables_.find(expression.substr(0, dash));
    ShellWord value{std::string(written), true};
    if (found != variables_.end()) {
      value = found->second;
    } else if (dash != expression.npos && expression.find('$') == expression.npos) {
      value = {std::string(expression.substr(dash + 2))};
    }
    if (quoted || value.unresolved || (word_ && is_assignment(word_->text))) {
      return append(value.text, value.unresolved);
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
  std::vector<ShellCommand> commands_;
  ShellCommand command_;
  std::optional<ShellWord> word_;
  bool redirecting_ = false;  // the next word is a file
  size_t size_ = 0;
  size_t words_ = 0;
  std::map<std::string, ShellWord, std::less<>> variables_;
};

}  // namespace

bool is_assignment(std::string_view word) {
  // A word is asked again as it grows, so this must not take longer for a long one.
  constexpr size_t kLongestName = 256;
  const size_t length = name_length(word.substr(0, kLongestName));
  return length > 0 && word.substr(length).starts_with('=');
}

std::vector<ShellCommand> split_shell(std::string_view text) {
  if (text.size() > kMaxShellBytes) throw too_long_a_command();
  const std::string plain = plain_text(text);
  return Splitter(plain).run();
}

}  // namespace relayout::importer
