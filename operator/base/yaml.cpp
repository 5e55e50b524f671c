#include "base/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <iterator>
#include <optional>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "base/yaml_scalar.h"

namespace relayout {
namespace {

namespace utf = boost::nowide::utf;

// The parser gives the escapes \N and \_ as one byte of Latin-1 each, amid UTF-8.
std::string with_escapes_as_utf8(std::string_view scalar) {
  std::string text;
  for (auto next = scalar.begin(); next != scalar.end();) {
    const auto first_byte = static_cast<unsigned char>(*next);
    const utf::code_point code = utf::utf_traits<char>::decode(next, scalar.end());
    utf::utf_traits<char>::encode(utf::is_valid_codepoint(code) ? code : first_byte,
                                  std::back_inserter(text));
  }
  return text;
}

// What a value costs once its aliases are expanded.
struct YamlCost {
  size_t values = 0;
  size_t bytes = 0;
};

// Builds from the parser's events and not from its nodes, so that a limit stops the work at once.
// It also refuses mistakes that yaml-cpp would read as something else, and kubectl would not.
class YamlBuilder : public YAML::EventHandler {
 public:
  YamlBuilder(std::string_view text, std::string_view source) : text_(text), source_(source) {}

  int line() const { return line_; }
  std::vector<YamlDocument> take_documents() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    line_ = mark.line + 1;
    const std::string_view rest = text_from(mark.pos);
    const bool is_marked = rest.starts_with("---") || rest.starts_with('{') ||
                           trim(text_.substr(0, mark.pos)).ends_with("...");
    // Text after a document's end would begin another; at a stray comma, without end.
    if (document_start_ == mark.pos || (document_start_ >= 0 && !is_marked)) {
      refuse("not valid YAML: this belongs to nothing above it; check the indentation");
    }
    document_start_ = mark.pos;
    document_ = {};
    anchors_.clear();
  }
  void OnDocumentEnd() override {
    if (!document_.value.is_null()) documents_.push_back(std::move(document_));
  }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    refuse_key_without_colon();
    add_scalar(mark, anchor, nullptr, 0);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const bool quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    if (!open_.empty() && !open_.back().key) open_.back().key_merges = text == "<<" && !quoted;
    const std::string utf8 = with_escapes_as_utf8(text);
    add_scalar(mark, anchor, quoted ? Json(utf8) : plain_yaml_scalar(utf8), text.size());
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    begin_value(mark);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) refuse("an alias refers to a value that contains it");
    spend(found->second.cost);
    reach(found->second.depth);
    add(found->second.value, found->second.depth);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, anchor, Json::array());
  }
  void OnSequenceEnd() override { close(); }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value style) override {
    open(mark, anchor, Json::object());
    open_.back().is_block = style == YAML::EmitterStyle::Block;
  }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    Json value;
    std::string path;
    YAML::anchor_t anchor;
    YamlCost spent_before;
    int depth = 1;
    bool is_block = false;
    // Of the entry whose value comes next.
    std::optional<std::string> key;
    bool key_merges = false;
    // Entries from "<<", which yield to the mapping's own.
    Json merged = Json::object();
  };
  struct Anchored {
    Json value;
    YamlCost cost;
    int depth;
  };

  [[noreturn]] void refuse(std::string_view why) const {
    throw BadInput("{}:{}: {}", source_, line_, why);
  }

  std::string_view text_from(size_t offset) const {
    return text_.substr(std::min(offset, text_.size()));
  }

  void refuse_key_without_colon() const {
    if (open_.empty() || !open_.back().is_block || !open_.back().key) return;
    const std::string_view key = text_from(offset_);
    const size_t end = key.find_first_of(":\n");
    if (end != std::string_view::npos && key[end] == ':') return;
    refuse(fmt::format("not valid YAML: \"{}\" lacks its colon", ellipsize(*open_.back().key, 80)));
  }

  void spend(YamlCost cost) {
    spent_.values += cost.values;
    spent_.bytes += cost.bytes;
    if (spent_.values > kMaxYamlValues || spent_.bytes > kMaxYamlBytes) {
      refuse(fmt::format("too large: the limit is {} values and {} MiB, with aliases expanded",
                         format_number(kMaxYamlValues), kMaxYamlBytes >> 20));
    }
  }

  void reach(int depth) const {
    if (std::ssize(open_) + depth > kMaxYamlDepth) {
      refuse(fmt::format("nested more than {} deep", kMaxYamlDepth));
    }
  }

  // Of the value that comes next.
  std::string next_path() const {
    if (open_.empty()) return "";
    const Collection& parent = open_.back();
    if (parent.value.is_array()) return fmt::format("{}[{}]", parent.path, parent.value.size());
    return parent.path + (parent.path.empty() ? "" : ".") + parent.key.value_or("");
  }

  void note_line() {
    std::string path = next_path();
    spend({.bytes = path.size()});
    document_.lines.emplace(std::move(path), line_);
  }

  // An entry of a mapping is on the line of its key.
  void begin_value(const YAML::Mark& mark) {
    line_ = mark.line + 1;
    offset_ = mark.pos;
    if (open_.empty() || open_.back().value.is_array()) note_line();
  }

  void remember(YAML::anchor_t anchor, const Json& value, YamlCost cost, int depth) {
    if (anchor == YAML::NullAnchor) return;
    spend(cost);
    anchors_.insert_or_assign(anchor, Anchored{value, cost, depth});
  }

  void add_scalar(const YAML::Mark& mark, YAML::anchor_t anchor, Json value, size_t bytes) {
    begin_value(mark);
    spend({1, bytes});
    remember(anchor, value, {1, bytes}, 0);
    add(std::move(value), 0);
  }

  void open(const YAML::Mark& mark, YAML::anchor_t anchor, Json empty) {
    begin_value(mark);
    reach(1);
    open_.push_back({std::move(empty), next_path(), anchor, spent_});
    spend({.values = 1});
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    for (auto& [key, value] : done.merged.items()) done.value.emplace(key, std::move(value));
    remember(done.anchor, done.value,
             {spent_.values - done.spent_before.values, spent_.bytes - done.spent_before.bytes},
             done.depth);
    add(std::move(done.value), done.depth);
  }

  void add(Json value, int depth) {
    if (open_.empty()) {
      document_.value = std::move(value);
      return;
    }
    Collection& parent = open_.back();
    parent.depth = std::max(parent.depth, depth + 1);
    if (parent.value.is_array()) {
      parent.value.push_back(std::move(value));
    } else if (!parent.key) {
      add_key(parent, value);
    } else if (std::exchange(parent.key_merges, false)) {
      merge(parent.merged, std::move(value));
      parent.key.reset();
    } else {
      parent.value[*parent.key] = std::move(value);
      parent.key.reset();
    }
  }

  void add_key(Collection& mapping, const Json& key) {
    if (key.is_structured()) {
      refuse("a key must be text; if this is a {{ template }}, render it first");
    }
    mapping.key = key.is_string() ? key.get<std::string>() : dump(key);
    if (mapping.value.contains(*mapping.key)) {
      refuse(fmt::format("\"{}\" is given twice, first on line {}; keep one",
                         ellipsize(*mapping.key, 80), document_.line_of(next_path())));
    }
    note_line();
  }

  void merge(Json& merged, Json sources) const {
    if (!sources.is_array()) sources = Json::array({std::move(sources)});
    for (Json& source : sources) {
      if (!source.is_object()) refuse("\"<<\" takes a mapping, or a list of mappings");
      for (auto& [key, value] : source.items()) merged.emplace(key, std::move(value));
    }
  }

  std::string_view text_;
  std::string_view source_;
  std::vector<YamlDocument> documents_;
  YamlDocument document_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, Anchored> anchors_;
  YamlCost spent_;
  int document_start_ = -1;
  // Of the last value.
  int line_ = 1;
  size_t offset_ = 0;
};

int line_at(std::string_view text, size_t offset) {
  return 1 + static_cast<int>(std::ranges::count(text.substr(0, offset), '\n'));
}

// The parser queues every token of a flow collection before it reports the first, at some hundred
// bytes each; so the builder's limits would come too late.
void refuse_token_flood(std::string_view text, std::string_view source) {
  size_t tokens = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_token =
        std::string_view{"[]{},:?&*!#\"'"}.find(text[i]) != std::string_view::npos;
    if (is_token && ++tokens > 2 * kMaxYamlValues) {
      throw BadInput("{}:{}: too large: the limit is {} values", source, line_at(text, i),
                     format_number(kMaxYamlValues));
    }
  }
}

// The parser passes on what is not UTF-8, and takes some control characters for the end.
void refuse_bad_characters(std::string_view text, std::string_view source) {
  for (auto next = text.begin(); next != text.end();) {
    const size_t offset = next - text.begin();
    const utf::code_point code = utf::utf_traits<char>::decode(next, text.end());
    if (!utf::is_valid_codepoint(code)) {
      throw BadInput("{}:{}: this is not UTF-8; save the file as UTF-8", source,
                     line_at(text, offset));
    }
    if (code < ' ' && code != '\t' && code != '\n' && code != '\r') {
      throw BadInput("{}:{}: not valid YAML: it holds the control character U+{:04X}; remove it",
                     source, line_at(text, offset), code);
    }
  }
}

// The parser's own words rarely name the usual causes.
std::string_view yaml_hint(std::string_view text, int line) {
  if (text.find("\u00A0") != text.npos) return "the file has no-break spaces: use plain ones";
  while (--line > 0) text.remove_prefix(text.find('\n') + 1);
  text = text.substr(0, text.find('\n'));
  if (text.starts_with("```")) return "remove Markdown's ``` lines";
  if (text.find('\t') < text.find_first_not_of(" \t")) return "indent with spaces, not tabs";
  return "check the indentation and the quotes";
}

// YAML lacks JSON's escaped surrogate pairs and its freedom to indent with tabs.
std::optional<YamlDocument> json_document(std::string_view text, std::string_view source) {
  if (!Json::accept(text)) return std::nullopt;
  return YamlDocument{.value = parse_json(text, source, {kMaxYamlDepth, kMaxYamlValues})};
}

}  // namespace

int YamlDocument::line_of(std::string_view path) const {
  while (true) {
    if (const auto found = lines.find(path); found != lines.end()) return found->second;
    if (path.empty()) return 1;
    const size_t parent_end = path.find_last_of(".[");
    path = path.substr(0, parent_end == std::string_view::npos ? 0 : parent_end);
  }
}

std::vector<YamlDocument> parse_yaml_documents(std::string_view text, std::string_view source) {
  // The parser's offsets leave out a byte-order mark.
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  refuse_token_flood(text, source);
  refuse_bad_characters(text, source);
  // The parser lets a quote run on to the end of the input, but not past a document's marker.
  const bool ends_in_space = text.find_last_of(" \t\n") + 1 == text.size();
  const std::string closed = fmt::format("{}{}", text,
                                         text.ends_with('\n') ? "---\n"
                                         : ends_in_space      ? "\n---\n"
                                                              : "");
  YamlBuilder builder{closed, source};
  try {
    std::istringstream stream{closed};
    YAML::Parser parser{stream};
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    if (auto document = json_document(text, source)) return {*std::move(document)};
    if (error.msg == YAML::ErrorMsg::DOC_IN_SCALAR || error.msg == YAML::ErrorMsg::EOF_IN_SCALAR) {
      throw BadInput("{}:{}: not valid YAML: a quote that opens here, or soon after, is not closed",
                     source, builder.line());
    }
    const int line = std::max(error.mark.line + 1, 1);
    throw BadInput("{}:{}: not valid YAML: {}; {}", source, line, error.msg, yaml_hint(text, line));
  }
  return builder.take_documents();
}

Json parse_yaml(std::string_view text, std::string_view source) {
  std::vector<YamlDocument> documents = parse_yaml_documents(text, source);
  if (documents.size() > 1) {
    throw BadInput("{}:{}: a second document begins here; give only one", source,
                   documents[1].line_of(""));
  }
  return documents.empty() ? Json() : std::move(documents.front().value);
}

}  // namespace relayout
