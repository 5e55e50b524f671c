#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>

#include "http/channel.h"

namespace relayout::gateway {

// One thread's idle connections to workers.
class Pool {
 public:
  // The one used last, so that a surplus expires; of those idle since `by`. The caller must set its
  // owner.
  std::optional<http::Channel> take(const std::string& authority,
                                    http::Clock::time_point by = http::Clock::time_point::max());
  void put(const std::string& authority, http::Channel channel, http::Clock::time_point now);
  void expire(http::Clock::time_point now);

 private:
  struct Idle {
    http::Channel channel;
    http::Clock::time_point since;
  };

  std::map<std::string, std::list<Idle>> idle_;
};

}  // namespace relayout::gateway
