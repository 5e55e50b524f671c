// Both ends of a proxy's benchmark, cheap enough to leave the proxy as the limit.
//
//   gateway_rig workers COUNT STEP_MS   answer at once, or stream an event every step, for ever
//   gateway_rig streams URL COUNT       hold streams open, and count their events
//
// Each prints the loopback ports that it listens on. `streams` serves its counts there, as JSON.
#include <fmt/format.h>

#include <cstdio>
#include <deque>
#include <string>
#include <vector>

#include "http/client.h"
#include "http/server.h"
#include "http/sse.h"

namespace {

using namespace relayout;
using namespace relayout::http;

const HostPort kAnyLoopbackPort{"127.0.0.1", 0};

constexpr char kToken[] =
    R"({"id":"chatcmpl-0123456789abcdef","object":"chat.completion.chunk","created":1,"model":"m",)"
    R"("choices":[{"index":0,"delta":{"content":" token"},"logprobs":null,"finish_reason":null}]})";
constexpr char kAnswer[] =
    R"({"id":"chatcmpl-0123456789abcdef","object":"chat.completion","created":1,"model":"m",)"
    R"("choices":[{"index":0,"message":{"role":"assistant","content":"Hello."},)"
    R"("finish_reason":"stop"}],"usage":{"prompt_tokens":9,"completion_tokens":2,"total_tokens":11}})";
// The routers ask a worker what it is before they use it.
constexpr char kModels[] =
    R"({"object":"list","data":[{"id":"m","object":"model","owned_by":"vllm"}]})";
constexpr std::string_view kStreamRequest =
    R"({"stream":true,"model":"m","messages":[{"role":"user","content":"Tell me a story."}]})";

class Worker {
 public:
  Worker(Loop& loop, Clock::duration step, Clock::time_point first_step)
      : server_(loop, kAnyLoopbackPort, [this](auto exchange) { answer(std::move(exchange)); }),
        timer_(loop),
        step_(step) {
    step_at(first_step);
  }

  uint16_t port() const { return server_.port(); }

 private:
  void answer(std::shared_ptr<Exchange> exchange) {
    const Request& request = exchange->request();
    if (request.path() == "/health") return exchange->reply({});
    if (request.path() == "/v1/models") return exchange->reply(json_response(200, kModels));
    if (request.method != "POST") return exchange->reply({.status = 404});
    const bool streams =
        request.body.size() < 4096 && request.body.find(R"("stream":true)") != std::string::npos;
    if (!streams) return exchange->reply(json_response(200, kAnswer));
    exchange->begin(200, {{"Content-Type", "text/event-stream"}});
    streams_.push_back(std::move(exchange));
  }

  // As in an engine, one step gives every running request its next token.
  void step_at(Clock::time_point when) {
    timer_.at(when, [this, when] {
      std::erase_if(streams_, [](const auto& stream) { return stream->client_left(); });
      for (const auto& stream : streams_) stream->write(event_);
      step_at(std::max(when + step_, Clock::now()));
    });
  }

  const std::string event_ = format_sse(kToken);
  Server server_;
  Timer timer_;
  Clock::duration step_;
  std::vector<std::shared_ptr<Exchange>> streams_;
};

void run_workers(int count, std::chrono::milliseconds step) {
  Loop loop;
  std::deque<Worker> workers;
  for (int i = 0; i < count; ++i) {
    fmt::print("{} ", workers.emplace_back(loop, step, Clock::now() + step * i / count).port());
  }
  fmt::print("\n");
  std::fflush(stdout);
  loop.run();
}

void run_streams(const Url& url, int count) {
  constexpr int kOpenedAtOnce = 256;  // more could overflow the proxy's listen queue
  Loop loop;
  Client client(loop, url);
  int requested = 0;
  int open = 0;
  int ended = 0;
  uint64_t events = 0;
  const std::function<void()> open_another = [&] {
    if (requested++ >= count) return;
    client.send({"POST",
                 "/v1/chat/completions",
                 {{"Content-Type", "application/json"}},
                 std::string(kStreamRequest)},
                {},
                {.on_head =
                     [&](int, const Headers&) {
                       ++open;
                       open_another();
                     },
                 .on_body =
                     [&events, parser = SseParser()](std::string_view bytes) mutable {
                       parser.feed(bytes, [&](const SseEvent&) { ++events; });
                     },
                 .on_done = [&](const auto&) { ++ended; }});
  };
  for (int i = 0; i < kOpenedAtOnce; ++i) open_another();
  const Server counts(loop, kAnyLoopbackPort, [&](const auto& exchange) {
    exchange->reply(json_response(
        200, fmt::format(R"({{"open":{},"ended":{},"events":{}}})", open, ended, events)));
  });
  fmt::print("{}\n", counts.port());
  std::fflush(stdout);
  loop.run();
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> args(argv + 1, argv + argc);
  raise_open_file_limit();
  if (args.size() == 3 && args[0] == "workers") {
    run_workers(std::stoi(args[1]), std::chrono::milliseconds(std::stoi(args[2])));
  } else if (args.size() == 3 && args[0] == "streams") {
    run_streams(parse_url(args[1]), std::stoi(args[2]));
  }
  fmt::print(stderr, "usage: gateway_rig workers COUNT STEP_MS | streams URL COUNT\n");
  return 2;
}
