#include "api/manifest.h"

#include <fmt/ranges.h>

#include <map>
#include <set>

#include "api/names.h"
#include "api/schema.h"
#include "base/redact.h"
#include "base/suggest.h"
#include "base/text.h"
#include "base/yaml.h"

namespace relayout::api {
namespace {

// An object in a file.
struct Entry {
  const YamlDocument& document;
  const Json& object;
  std::string path;
};

std::vector<Entry> entries_of(const std::vector<YamlDocument>& documents) {
  std::vector<Entry> entries;
  for (const YamlDocument& document : documents) {
    const Json& items = dig(document.value, {"items"});
    if (!items.is_array() || !dig_string(document.value, {"kind"}).ends_with("List")) {
      entries.push_back({document, document.value, ""});
      continue;
    }
    for (const auto& [index, item] : items.items()) {
      entries.push_back({document, item, fmt::format("items[{}]", index)});
    }
  }
  return entries;
}

// A mistake in the kind or the group must give an error, not a skipped object.
bool is_meant_as_layout(const Json& object) {
  return to_lower(dig_string(object, {"apiVersion"})).starts_with(kGroup) ||
         closest_match(dig_string(object, {"kind"}), {kKind});
}

Resolved resolve_entry(const Json& object, StartupFailures failures) {
  std::vector<Problem> problems;
  for (const auto& [key, wanted] : {std::pair{"apiVersion", kApiVersion}, {"kind", kKind}}) {
    if (dig(object, {key}).is_null()) {
      problems.push_back({key, fmt::format("is required; write \"{}: {}\"", key, wanted)});
    }
  }
  throw_if_any(std::move(problems));
  return resolve(object, failures);
}

// One line for each problem, in the order of the file.
void describe_problems(const InvalidSpec& error, const Entry& entry, std::string_view source,
                       std::string_view subject, std::vector<std::string>& lines) {
  const Secrets secrets = secrets_of(entry.object);
  std::multimap<int, std::string> by_line;
  for (const Problem& problem : error.problems()) {
    by_line.emplace(entry.document.line_of(join_path(entry.path, problem.field)),
                    InvalidSpec({Problem{problem.field, redact(problem.message, secrets)}}).what());
  }
  for (const auto& [line, text] : by_line) {
    lines.push_back(fmt::format("{}:{}: {}{}", source, line, subject, text));
  }
}

}  // namespace

std::vector<Manifest> read_manifests(std::string_view text, std::string_view source,
                                     const std::function<void(const Resolved&)>& check,
                                     StartupFailures failures) {
  const std::vector<YamlDocument> documents = parse_yaml_documents(text, source);
  std::vector<Manifest> manifests;
  std::vector<std::string> errors;
  std::set<std::string> seen;
  for (const Entry& entry : entries_of(documents)) {
    if (errors.size() >= kMaxProblems) break;
    if (!is_meant_as_layout(entry.object)) {
      if (dig_string(entry.object, {"kind"}).empty()) {
        errors.push_back(fmt::format("{}:{}: this is not a Kubernetes object: it has no kind",
                                     source, entry.document.line_of(entry.path)));
      }
      continue;
    }
    const std::string name = ellipsize(dig_string(entry.object, {"metadata", "name"}), 253);
    try {
      Resolved layout = resolve_entry(entry.object, failures);
      check(layout);
      if (!seen.insert(layout.namespace_name + "/" + layout.name).second) {
        throw InvalidSpec({Problem{"metadata.name", "an earlier one has this name; rename one"}});
      }
      manifests.push_back({entry.object, std::move(layout)});
    } catch (const InvalidSpec& error) {
      describe_problems(error, entry, source,
                        fmt::format("{}{}{}: ", kKind, name.empty() ? "" : " ", name), errors);
    }
  }
  if (!errors.empty()) throw BadInput("{}", fmt::join(errors, "\n"));
  if (manifests.empty()) {
    throw BadInput("{} holds no object with \"apiVersion: {}\" and \"kind: {}\"", source,
                   kApiVersion, kKind);
  }
  return manifests;
}

std::vector<Suite> read_suites(std::string_view text, std::string_view source) {
  std::vector<YamlDocument> documents = parse_yaml_documents(text, source);
  if (documents.size() > 1) {
    throw BadInput("{}:{}: a second document begins here; put all the suites in one list", source,
                   documents[1].line_of(""));
  }
  documents.resize(1);
  const YamlDocument& document = documents.front();
  try {
    return parse_suites(document.value);
  } catch (const InvalidSpec& error) {
    std::vector<std::string> errors;
    describe_problems(error, {document, document.value, ""}, source, "", errors);
    throw BadInput("{}", fmt::join(errors, "\n"));
  }
}

}  // namespace relayout::api
