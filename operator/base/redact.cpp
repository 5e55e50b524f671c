#include "base/redact.h"

#include <algorithm>

#include "base/secret_names.h"
#include "base/secret_spans.h"

namespace relayout {
namespace {

// A shorter value would be found all over ordinary text.
constexpr size_t kShortestKnown = 6;

// A smaller number is a count, such as a result's `pass`.
constexpr int kSmallestPin = 1000;

// Hides secrets, and keeps what it has hidden.
class Redactor {
 public:
  explicit Redactor(const Secrets& known) : known_(known) {}

  std::string in_text(std::string_view text) {
    std::vector<std::string_view> spans = find_secrets(text);
    for (const std::string& secret : known_) find_known(text, secret, spans);
    std::ranges::sort(spans, {}, [](std::string_view span) { return span.data(); });
    std::string safe;
    size_t copied = 0;
    for (const std::string_view span : spans) {
      const auto start = static_cast<size_t>(span.data() - text.data());
      note(span);
      if (start > copied || safe.empty()) {
        safe.append(text.substr(copied, start - copied)).append(kRedacted);
      }
      copied = std::max(copied, start + span.size());
    }
    return safe.append(text.substr(copied));
  }

  std::vector<std::string> in_words(std::vector<std::string> words) {
    std::string flag;  // whose value the next word would be
    for (std::string& word : words) {
      if (looks_like_flag(word) || flag.empty()) {
        flag = word.starts_with('-') && word.find_first_of("= ") == word.npos ? word : "";
        word = in_word(word);
      } else {
        word = is_secret(flag, word) ? hide(word) : in_word(word);
        if (!takes_several_secrets(flag)) flag.clear();
      }
    }
    return words;
  }

  void in_json(Json& value, std::string_view name) {
    if (value.is_object()) {
      in_object(value, name);
    } else if (value.is_array()) {
      for (Json& entry : value) {
        if (!entry.is_string() || is_secret(name, entry.get<std::string>())) in_json(entry, name);
      }
      if (std::ranges::all_of(value, &Json::is_string)) value = in_words(value);
    } else if (value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      value = is_secret(name, text) ? hide(text) : in_string(text);
    } else if (value.is_number() && value >= kSmallestPin && is_secret(name, dump(value))) {
      value = hide(dump(value));
    }
  }

  Secrets hidden;

 private:
  // Also where a message has cut it short.
  static void find_known(std::string_view text, std::string_view secret,
                         std::vector<std::string_view>& spans) {
    const std::string_view start = secret.substr(0, kShortestKnown);
    for (size_t at = text.find(start); at != text.npos; at = text.find(start, at + 1)) {
      const std::string_view rest = text.substr(at);
      const auto length =
          static_cast<size_t>(std::ranges::mismatch(rest, secret).in1 - rest.begin());
      if (length == secret.size() || rest.substr(length).starts_with("…")) {
        spans.push_back(rest.substr(0, length));
      }
    }
  }

  void note(std::string_view secret) {
    // What follows "user:" or "Bearer " may be quoted alone.
    const std::string_view tail = secret.substr(secret.find_last_of(": ") + 1);
    for (const std::string_view part : {secret, tail}) {
      if (part.size() >= kShortestKnown && part != kRedacted) hidden.emplace(part);
    }
  }

  std::string hide(std::string_view secret) {
    note(secret);
    return std::string{kRedacted};
  }

  // Here a value's end is known, whatever letters it has.
  std::string in_word(const std::string& word) {
    const size_t end = word.find_first_of("= :/\"'");
    if (end != word.npos && word[end] == '=') {
      const std::string name = word.substr(0, end);
      const std::string value = word.substr(end + 1);
      const bool is_script = !name.starts_with('-') && value.find(' ') != value.npos;
      if (!is_script) return name + "=" + (is_secret(name, value) ? hide(value) : in_string(value));
    }
    return in_string(word);
  }

  // Engines take whole settings as JSON in a string.
  std::string in_string(const std::string& text) {
    if (!text.starts_with('{') && !text.starts_with("[{")) return in_text(text);
    try {
      const Json written = parse_json(text, "", {.depth = 32, .values = 10'000});
      Json safe = written;
      in_json(safe, "");
      return safe == written ? text : dump(safe);
    } catch (const BadInput&) {
      return in_text(text);
    }
  }

  void in_object(Json& object, std::string_view name) {
    // A variable or a header is {name, value}.
    const std::string own_name = dig_string(object, {"name"});
    const std::string prefix = names_secret(name) ? std::string{name} + "." : "";
    for (auto member = object.begin(); member != object.end(); ++member) {
      const std::string& key = member.key();
      const bool is_value = key == "value" && !own_name.empty();
      in_json(*member, is_reference_in(object, key) ? "" : is_value ? own_name : prefix + key);
    }
  }

  // In a spec these name a Secret, a part of one, a label or a taint.
  static bool is_reference_in(const Json& object, std::string_view key) {
    constexpr const char* kCompanions[] = {"name", "path", "operator", "effect", "value"};
    const auto has = [&](const char* member) { return object.contains(member); };
    return key == "apiKeySecret" || (key == "key" && std::ranges::any_of(kCompanions, has));
  }

  const Secrets& known_;
};

}  // namespace

Secrets secrets_of(const Json& document) {
  const Secrets none;
  Redactor redactor(none);
  Json copy = document;
  redactor.in_json(copy, "");
  return std::move(redactor.hidden);
}

std::string redact(std::string_view text, const Secrets& known) {
  return Redactor(known).in_text(text);
}

std::vector<std::string> redact_words(const std::vector<std::string>& words) {
  const Secrets none;
  return Redactor(none).in_words(words);
}

Json redact_json(Json document, std::string_view name, const Secrets& known) {
  Redactor(known).in_json(document, name);
  return document;
}

}  // namespace relayout
