#pragma once

#include "base/json.h"

namespace relayout::cluster {

// Whether an object as the API server returns it still has all that was applied. What the server
// or anybody else has added makes no difference, and neither does the server's own spelling.
bool covers(const Json& present, const Json& applied);

}  // namespace relayout::cluster
