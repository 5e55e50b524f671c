// A result as it is kept in a ConfigMap.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/redact.h"
#include "results/run.h"

namespace relayout::results {

// The request beside a result is redacted too. This variable of its Job holds what that took out,
// as a JSON patch. It is in base64, or Kubernetes would expand any $(NAME) in it.
inline constexpr char kRequestSecretsVariable[] = "RELAYOUT_ORDER_SECRETS";

inline constexpr size_t kMaxPackedBytes = size_t{768} * 1024;
inline constexpr size_t kMaxUnpackedBytes = size_t{16} * 1024 * 1024;
inline constexpr size_t kMaxStoredValues = 500'000;
inline constexpr size_t kMaxSeriesPoints = 240;
inline constexpr size_t kMaxEvidenceBytes = 2048;

// Gzipped JSON, not yet in base64, and with its quotations redacted. To fit, it sheds detail that
// no decision rests on (series, evidence, breakdowns) and says so in `warnings`. Throws Error only
// if the bare figures are too many.
std::string pack(Run run, size_t max_bytes = kMaxPackedBytes);

// Throws BadInput with the reason: too large, damaged, or not a valid result.
Run unpack(std::string_view packed);

// Hides the secrets in what a result quotes of servers and requests.
void redact_quotations(Run& run, const Secrets& known = {});

// At most `max_points`, each the mean of its neighbours.
Series thin(const Series& series, size_t max_points = kMaxSeriesPoints);

// Cut to about kMaxEvidenceBytes of JSON, never more.
Evidence bounded(Evidence evidence);

}  // namespace relayout::results
