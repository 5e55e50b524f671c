// Kubeconfig files, NO_PROXY, and the API server's replies.
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "base/text_file.h"
#include "base/yaml.h"
#include "fuzz.h"
#include "http/proxy.h"
#include "kube/client.h"
#include "kube/config.h"

namespace relayout {
namespace {

using namespace kube;

// Such a kubeconfig would have the fuzzer read whatever path it made up.
bool names_a_file(const Json& kubeconfig) {
  const std::string text = dump(kubeconfig);
  for (const char* key : {"certificate-authority\":", "client-certificate\":", "client-key\":"}) {
    if (text.find(key) != std::string::npos) return true;
  }
  return false;
}

// Loading connects to nothing, and runs no plugin.
void fuzz_kubeconfig(std::string_view text) {
  const auto parsed = unless_refused([&] { return parse_yaml(decode_text(text, ""), ""); });
  if (!parsed || names_a_file(*parsed)) return;
  static const int kFile = memfd_create("kubeconfig", 0);
  expect(ftruncate(kFile, 0) == 0 && pwrite(kFile, text.data(), text.size(), 0) == std::ssize(text),
         "the input can be written");
  const auto config =
      unless_refused([&] { return load_kubeconfig({fmt::format("/proc/self/fd/{}", kFile)}); });
  if (!config || !to_lower(config->server).starts_with("http://")) return;
  expect(config->token.empty() && config->token_file.empty() && !config->exec,
         "no credentials travel in the clear");
}

void fuzz_no_proxy(std::string_view no_proxy) {
  expect(http::bypasses_proxy({"127.0.0.1", 443}, no_proxy), "loopback is always reached directly");
  const std::string more = fmt::format("{},*", no_proxy);
  for (const char* host : {"api.example.com", "192.0.2.7", "2001:db8::7"}) {
    expect(http::bypasses_proxy({host, 6443}, more), "no entry spoils a later one");
  }
}

// Answers the first request with the input.
class OneReply : public Transport {
 public:
  OneReply(int status, std::string_view body) : reply_{status, std::string(body)} {}

  Response send(const Request&) override { return std::exchange(reply_, {.status = 500}); }
  Response watch(const std::string&, Duration, const LineHandler& on_line,
                 std::stop_token) override {
    for (const std::string_view line : split(reply_.body, '\n')) {
      on_line(line);
    }
    return {.status = reply_.status};
  }

 private:
  Response reply_;
};

void fuzz_replies(std::string_view body) {
  const auto client = [&](int status) { return Client(std::make_shared<OneReply>(status, body)); };
  const Selection pods{.resource = kPods};
  expect(!unless_refused<ApiError>([&] { return client(409).list(pods); }), "a refusal is thrown");
  const auto items = unless_refused<Error>([&] { return client(200).list(pods); });
  for (const Json& item : items.value_or(std::vector<Json>{})) {
    expect(dig(item, {"kind"}) == "Pod", "a listed object has its kind");
  }
  unless_refused<Error>([&] {
    client(200).watch(pods, "1", std::chrono::seconds(1), [](const WatchEvent& event) {
      expect(event.object.is_object(), "an event has an object");
    });
    return true;
  });
}

}  // namespace

void fuzz(std::string_view input) {
  fuzz_kubeconfig(input);
  fuzz_no_proxy(input);
  fuzz_replies(input);
}

}  // namespace relayout
