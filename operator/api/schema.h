// The CRD's OpenAPI schema, applied offline as the API server applies it. Only the keywords that
// the CRD uses are known; its rules have their twins in checks.h.
#pragma once

#include <string>
#include <vector>

#include "api/problem.h"
#include "base/json.h"

namespace relayout::api {

// The CustomResourceDefinition that this build was made with.
const Json& crd();

// Of a whole ServingLayout.
const Json& object_schema();

// Of a field under `spec`, such as {"sweep", "suites"}.
const Json& spec_schema(std::initializer_list<std::string_view> path = {});

// The names of the fields under `spec`, in the CRD's order of first mention.
std::vector<std::string> spec_field_order();

// Without null members and with 2.0 as 2, as the API server would store it.
Json as_stored(Json value);

void fill_defaults(const Json& schema, Json& value);
void strip_defaults(const Json& schema, Json& value);

// Stops after kMaxProblems. Call fill_defaults() first.
std::vector<Problem> schema_problems(const Json& schema, const Json& value,
                                     const std::string& path);

std::vector<std::string> keys_of(const Json& object);

// "spec" and "model" give "spec.model"; an empty `parent` gives `key`.
std::string join_path(const std::string& parent, std::string_view key);

}  // namespace relayout::api
