// Text files, YAML, JSON, quantities, durations, times, URLs, base64 and gzip.
#include <algorithm>

#include "base/encoding.h"
#include "base/quantity.h"
#include "base/text.h"
#include "base/text_file.h"
#include "base/url.h"
#include "base/yaml.h"
#include "fuzz.h"

namespace relayout {
namespace {

void fuzz_yaml(std::string_view text) {
  const auto documents = unless_refused([&] { return parse_yaml_documents(text, "input"); });
  if (!documents) return;
  for (const YamlDocument& document : *documents) {
    const std::string written = to_yaml(document.value);
    // YAML has no keys of over 1,024 characters in this style, and nor has Kubernetes.
    const auto is_long = [](std::string_view line) { return line.size() > 1000; };
    if (std::ranges::any_of(split(written, '\n'), is_long)) continue;
    expect(parse_yaml(written, "written") == document.value, "written YAML reads back the same");
  }
}

void fuzz_json(std::string_view text) {
  const auto json = unless_refused([&] { return parse_json(text, "input"); });
  if (json) expect(parse_json(dump(*json), "written") == *json, "written JSON reads back the same");
}

void fuzz_amounts(std::string_view text) {
  if (const auto quantity = unless_refused([&] { return parse_quantity(text); })) {
    expect(quantity->millis >= 0, "a quantity is not negative");
    expect(parse_quantity(format_quantity(*quantity)) == quantity, "a quantity reads back");
  }
  if (const auto duration = unless_refused([&] { return parse_duration(text); })) {
    expect(parse_duration(format_duration(*duration)) == duration, "a duration reads back");
  }
  // Outside these years, a zone may carry a time out of four digits.
  const auto time = unless_refused([&] { return parse_time(text); });
  if (time > parse_time("1000-01-01T00:00:00Z") && time < parse_time("9999-01-01T00:00:00Z")) {
    expect(parse_time(format_time(*time)) == std::chrono::floor<std::chrono::seconds>(*time),
           "a time reads back, to the second");
  }
}

void fuzz_addresses(std::string_view text) {
  if (const auto address = unless_refused([&] { return parse_host_port(text); })) {
    expect(parse_host_port(address->to_string()) == address, "an address reads back");
  }
  const UrlLeniency lenient{.default_scheme = "https", .credentials = true};
  if (const auto url = unless_refused([&] { return parse_url(text, lenient); })) {
    expect(parse_url(url->to_string()) == Url{url->tls, url->address, url->path},
           "a URL reads back, without its credentials");
    expect(url->to_string().find_first_of(" \r\n") == std::string::npos, "a URL fits in a head");
  }
}

void fuzz_encodings(std::string_view bytes) {
  constexpr size_t kMost = 4096;
  const auto plain = unless_refused([&] { return gunzip(bytes, kMost); });
  expect(!plain || plain->size() <= kMost, "gunzip keeps to its limit");
  if (plain) expect(gunzip(gzip(*plain), kMost) == plain, "gzip reads back");
  const auto decoded = unless_refused([&] { return base64_decode(bytes); });
  expect(!decoded || decoded->size() <= bytes.size(), "base64 does not grow in decoding");
  expect(base64_decode(base64_encode(bytes)) == bytes, "base64 reads back");
}

}  // namespace

void fuzz(std::string_view input) {
  if (const auto text = unless_refused([&] { return decode_text(input, "input"); })) {
    expect(text->find('\r') == text->npos && text->find('\0') == text->npos, "text is plain");
    fuzz_yaml(*text);
  }
  fuzz_json(input);
  fuzz_amounts(input);
  fuzz_addresses(input);
  fuzz_encodings(input);
}

}  // namespace relayout
