// Whose a stored response is, and which worker has it.
#pragma once

#include <list>
#include <optional>
#include <string_view>

#include "gateway/admission.h"
#include "gateway/context.h"
#include "http/client.h"

namespace relayout::gateway {

// Gives the request the key of the response that its path or its body names. An engine serves
// that to anybody; so with several API keys, what could name one unseen is refused.
std::optional<Refusal> claim_response(ClientRequest& request, std::string_view id_in_path,
                                      bool body_is_readable, const KeyRing& keys);

// Asks each worker for a response that the table has lost, and tells the fleet who has it.
class ResponseSearch {
 public:
  ResponseSearch(Context& context, const ClientRequest& request);

  bool is_over() const { return unanswered_ == 0; }

 private:
  std::list<http::Client> clients_;
  int unanswered_ = 0;
};

}  // namespace relayout::gateway
