// The test requests that a candidate's worker must answer before it gets those of clients.
#pragma once

#include <functional>

#include "cluster/lookups.h"
#include "http/fetch.h"

namespace relayout::controller {

// As http::fetch().
using Fetch = std::function<http::Response(const http::FetchRequest&)>;

// Blocks. It asks only for text, not for a good answer, so that the smallest model passes.
cluster::Vetting vet_worker(const cluster::AskVetting& worker, const Fetch& fetch);

}  // namespace relayout::controller
