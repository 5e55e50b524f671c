// JSON values, and conversion of any type that has a Boost.Describe annotation:
//
//   struct Round { int output_tokens = 0; std::optional<Duration> took; };
//   BOOST_DESCRIBE_STRUCT(Round, (), (output_tokens, took))   // {"outputTokens": 3, "took": "2s"}
//   BOOST_DEFINE_ENUM_CLASS(Verdict, kBetter, kWorse)         // "Better"
//
// An empty optional is left out. In reading, an absent or null member keeps its default and an
// unknown one is skipped, so that stored documents open in later releases. An enum that other
// releases may extend has a kUnrecognized.
#pragma once

#include <boost/describe.hpp>
#include <boost/mp11/algorithm.hpp>
#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "base/error.h"
#include "base/time.h"

namespace relayout {

using Json = nlohmann::json;

// The value at a path of keys, or null where the path leads nowhere: dig(pod, {"spec",
// "nodeName"}).
const Json& dig(const Json& root, std::initializer_list<std::string_view> path);

// Like dig(), with an empty string or `fallback` for anything that is not of the type.
std::string dig_string(const Json& root, std::initializer_list<std::string_view> path);
int64_t dig_int(const Json& root, std::initializer_list<std::string_view> path,
                int64_t fallback = 0);

// Never throws: invalid UTF-8, which servers and logs do send, is replaced.
std::string dump(const Json& json, int indent = -1);

struct JsonLimits {
  // Copying, comparing and printing a value all recurse.
  int depth = 200;
  // One takes from 16 to about 150 bytes of memory, and as little as two of text.
  size_t values = 4'000'000;
};

// Throws BadInput that names `source` for text past the limits. It builds none of it.
void check_json_limits(std::string_view text, std::string_view source, JsonLimits limits);

// Checks the limits first. Throws BadInput that names `source`.
Json parse_json(std::string_view text, std::string_view source, JsonLimits limits = {});

std::string camel_case(std::string_view snake_case);

template <typename T>
concept DescribedEnum = boost::describe::has_describe_enumerators<T>::value;
template <typename T>
concept DescribedStruct = boost::describe::has_describe_members<T>::value;

// kBetter is "Better".
template <DescribedEnum T>
std::string_view name_of(T value) {
  return boost::describe::enum_to_string(value, "k") + 1;
}

// Throws BadInput for a number outside the range, at any depth.
void check_range(const Json& value, int64_t least, uint64_t most);

// For an integer type, or containers of one. The library casts a number that does not fit, which
// wraps round or is undefined.
template <typename T>
void check_integers(const Json& value) {
  if constexpr (requires { typename T::mapped_type; }) {
    check_integers<typename T::mapped_type>(value);
  } else if constexpr (requires { typename T::value_type; } && !std::is_same_v<T, Json>) {
    check_integers<typename T::value_type>(value);
  } else if constexpr (std::is_integral_v<T> && sizeof(T) > 1) {
    check_range(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
  }
}

// Leaves `member` as it is where the object lacks `key`. Throws BadInput.
template <typename T>
void read_member(const Json& object, std::string_view key, T& member) {
  if (!object.is_object()) throw BadInput("expected an object, found {}", object.type_name());
  const Json& field = dig(object, {key});
  if (field.is_null()) return;
  try {
    check_integers<T>(field);
    field.get_to(member);
  } catch (const std::exception& error) {
    throw BadInput("{}: {}", key, error.what());
  }
}

}  // namespace relayout

namespace nlohmann {

template <typename T>
struct adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional<T>(in.get<T>());
  }
};

template <>
struct adl_serializer<relayout::Duration> {
  static void to_json(json& out, relayout::Duration value);
  static void from_json(const json& in, relayout::Duration& value);
};

template <>
struct adl_serializer<relayout::Time> {
  static void to_json(json& out, relayout::Time value);
  static void from_json(const json& in, relayout::Time& value);
};

template <relayout::DescribedEnum T>
struct adl_serializer<T> {
  static void to_json(json& out, T value) { out = relayout::name_of(value); }
  static void from_json(const json& in, T& value) {
    const auto name = in.get<std::string>();
    if (boost::describe::enum_from_string(("k" + name).c_str(), value)) return;
    if constexpr (requires { T::kUnrecognized; }) {
      value = T::kUnrecognized;
    } else {
      throw relayout::BadInput("\"{}\" is not a value that this release knows", name);
    }
  }
};

template <relayout::DescribedStruct T>
struct adl_serializer<T> {
  using Members = boost::describe::describe_members<T, boost::describe::mod_public |
                                                           boost::describe::mod_inherited>;

  static void to_json(json& out, const T& value) {
    out = json::object();
    boost::mp11::mp_for_each<Members>([&](auto member) {
      json field = value.*member.pointer;
      if (!field.is_null()) out[relayout::camel_case(member.name)] = std::move(field);
    });
  }

  static void from_json(const json& in, T& value) {
    boost::mp11::mp_for_each<Members>([&](auto member) {
      relayout::read_member(in, relayout::camel_case(member.name), value.*member.pointer);
    });
  }
};

}  // namespace nlohmann
