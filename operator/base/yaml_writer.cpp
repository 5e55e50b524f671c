// Not yaml-cpp's emitter, which leaves "true" and "0755" unquoted, so that they change their type.
#include <algorithm>
#include <array>
#include <boost/nowide/utf/utf.hpp>
#include <cctype>

#include "base/yaml.h"
#include "base/yaml_scalar.h"

namespace relayout {
namespace {

constexpr std::array<std::string_view, 7> kLeadingKeys{
    "apiVersion", "kind", "name", "namespace", "type", "metadata", "spec"};

// Errs towards quoting: other readers also take "12:30" and "2026-03-02" for numbers and dates.
bool can_be_plain(const std::string& text) {
  const auto is_safe = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view{" _-./:=@+,()$"}.find(static_cast<char>(letter)) != std::string::npos;
  };
  if (!plain_yaml_scalar(text).is_string() || !std::ranges::all_of(text, is_safe)) return false;
  const bool bad_start = text.find_first_of(" :=@,.") == 0 || text.starts_with("- ") ||
                         text.starts_with("---") || text.starts_with("-.") ||
                         text.starts_with("+.");
  return !bad_start && !text.ends_with(' ') && !text.ends_with(':') &&
         text.find(": ") == std::string::npos &&
         text.find_first_not_of("0123456789-+:._TZ ") != std::string::npos;
}

// JSON leaves these as they are. A YAML reader refuses them, or takes them for line breaks.
bool needs_yaml_escape(char32_t code) {
  return (code >= 0x7F && code <= 0x9F) || code == 0x2028 || code == 0x2029 || code == 0xFEFF ||
         code == 0xFFFE || code == 0xFFFF;
}

std::string double_quoted(const Json& text) {
  const std::string json = dump(text);
  std::string quoted;
  for (auto next = json.begin(); next != json.end();) {
    const auto start = next;
    const uint32_t code = boost::nowide::utf::utf_traits<char>::decode_valid(next);
    quoted += needs_yaml_escape(code) ? fmt::format("\\u{:04x}", code) : std::string(start, next);
  }
  return quoted;
}

std::string yaml_scalar_text(const Json& value) {
  if (!value.is_string()) return dump(value);
  const auto& text = value.get_ref<const std::string&>();
  if (can_be_plain(text)) return text;
  // JSON inside a flag reads better without backslashes.
  const bool printable = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  if (printable && text.find('"') != std::string::npos && text.find('\'') == std::string::npos) {
    return "'" + text + "'";
  }
  return double_quoted(value);
}

class YamlWriter {
 public:
  explicit YamlWriter(const std::vector<std::string>& key_order)
      : order_(kLeadingKeys.begin(), kLeadingKeys.end()) {
    order_.insert(order_.end(), key_order.begin(), key_order.end());
  }

  // Goes on from the current column, which is `indent`.
  void write(const Json& value, size_t indent) {
    if (!is_block(value)) {
      text_ += yaml_scalar_text(value) + "\n";
    } else if (value.is_array()) {
      write_list(value, indent);
    } else {
      write_mapping(value, indent);
    }
  }

  std::string take_text() { return std::move(text_); }

 private:
  static bool is_block(const Json& value) { return value.is_structured() && !value.empty(); }

  void write_list(const Json& list, size_t indent) {
    for (const Json& item : list) {
      if (&item != &list.front()) text_.append(indent, ' ');
      text_ += "- ";
      write(item, indent + 2);
    }
  }

  void write_mapping(const Json& mapping, size_t indent) {
    std::vector<std::string> keys;
    for (const auto& [key, value] : mapping.items()) keys.push_back(key);
    std::ranges::sort(keys, {}, [&](const std::string& key) {
      return std::pair{std::ranges::find(order_, key), std::string_view{key}};
    });
    for (const std::string& key : keys) {
      if (&key != &keys.front()) text_.append(indent, ' ');
      const Json& value = mapping.at(key);
      text_ += yaml_scalar_text(key) + (is_block(value) ? ":\n" : ": ");
      if (is_block(value)) text_.append(indent + 2, ' ');
      write(value, indent + 2);
    }
  }

  std::vector<std::string_view> order_;
  std::string text_;
};

}  // namespace

std::string to_yaml(const Json& value, const std::vector<std::string>& key_order) {
  YamlWriter writer{key_order};
  writer.write(value, 0);
  return writer.take_text();
}

}  // namespace relayout
