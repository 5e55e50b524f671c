#include "gateway/pool.h"

namespace relayout::gateway {
namespace {

// SGLang, vLLM and llama-server all close an idle connection after five seconds.
constexpr auto kPooledFor = std::chrono::seconds(3);

}  // namespace

std::optional<http::Channel> Pool::take(const std::string& authority, http::Clock::time_point by) {
  std::list<Idle>& idle = idle_[authority];
  for (auto after = idle.end(); after != idle.begin();) {
    if ((--after)->since > by) continue;
    http::Channel channel = std::move(after->channel);
    after = idle.erase(after);
    if (channel.is_open()) return channel;
  }
  return std::nullopt;
}

void Pool::put(const std::string& authority, http::Channel channel, http::Clock::time_point now) {
  channel.set_idle();
  idle_[authority].push_back({std::move(channel), now});
}

void Pool::expire(http::Clock::time_point now) {
  for (auto& [authority, idle] : idle_) {
    while (!idle.empty() && now - idle.front().since > kPooledFor) idle.pop_front();
  }
  std::erase_if(idle_, [](const auto& entry) { return entry.second.empty(); });
}

}  // namespace relayout::gateway
