#include "api/candidates.h"

#include <algorithm>

#include "api/layout_fields.h"
#include "api/names.h"
#include "api/problem.h"
#include "base/text.h"

namespace relayout::api {
namespace {

std::string name_part(std::string_view prefix, const Json& value) {
  if (value.is_boolean()) return fmt::format("{}{}", value.get<bool>() ? "" : "no", prefix);
  if (value.is_object()) {
    const std::string method = to_lower(dig_string(value, {"method"}));
    if (method == "none") return "nospec";
    if (!value.contains("tokens")) return method;
    return method + (method.ends_with('3') ? "-" : "") + dump(value.at("tokens"));
  }
  std::string text = value.is_string() ? to_lower(value.get<std::string>()) : dump(value);
  std::ranges::replace(text, '_', '-');
  std::erase(text, '.');
  return fmt::format("{}{}", prefix, text);
}

std::vector<Candidate> product_of(const Json& vary) {
  if (vary.empty()) return {};
  std::vector<Candidate> product{{.field = "spec.sweep.vary"}};
  for_each_layout_field([&](const auto& field) {
    if (!vary.contains(field.key)) return;
    std::vector<Candidate> longer;
    for (const Candidate& stem : product) {
      for (const Json& value : vary.at(field.key)) {
        Candidate& next = longer.emplace_back(stem);
        next.name += (stem.name.empty() ? "" : "-") + name_part(field.name_prefix, value);
        next.overrides["layout"][field.key] = value;
      }
    }
    product = std::move(longer);
  });
  return product;
}

std::string distinct_name(const std::string& wanted, const std::vector<Candidate>& taken) {
  std::string name = child_name(wanted, "");
  for (int n = 2; std::ranges::count(taken, name, &Candidate::name) > 0; ++n) {
    name = child_name(wanted, std::to_string(n));
  }
  return name;
}

}  // namespace

std::vector<Candidate> list_candidates(const Json& sweep) {
  std::vector<Candidate> candidates;
  for (Json overrides : dig(sweep, {"candidates"})) {
    std::string name = dig_string(overrides, {"name"});
    overrides.erase("name");
    candidates.push_back({std::move(name), std::move(overrides),
                          fmt::format("spec.sweep.candidates[{}]", candidates.size())});
  }

  const Json& vary = dig(sweep, {"vary"});
  double combinations = vary.empty() ? 0 : 1;
  for (const Json& values : vary) combinations *= static_cast<double>(values.size());
  if (const double total = combinations + static_cast<double>(candidates.size());
      total > kMaxCandidates) {
    throw InvalidSpec({{"spec.sweep.vary",
                        fmt::format("this makes {} candidates, and the limit is {}; vary fewer "
                                    "fields in one sweep",
                                    format_number(total), kMaxCandidates)}});
  }
  for (Candidate& candidate : product_of(vary)) {
    candidate.name = distinct_name(candidate.name, candidates);
    candidates.push_back(std::move(candidate));
  }
  return candidates;
}

}  // namespace relayout::api
