// The Transport that talks to a real API server.

#include "base/mutex.h"
#include "base/text.h"
#include "http/blocking.h"
#include "kube/config.h"
#include "kube/credentials.h"

namespace relayout::kube {
namespace {

// Several times the largest object that a server stores.
constexpr size_t kMaxLineBytes = size_t{16} << 20;

// Hands over the lines that `data` completes, and leaves the start of the next in `pending`.
void feed_lines(std::string& pending, std::string_view data, const LineHandler& on_line) {
  for (size_t end = data.find('\n'); end != std::string_view::npos; end = data.find('\n')) {
    const std::string line = std::exchange(pending, {}).append(data.substr(0, end));
    if (!line.empty()) on_line(line);
    data.remove_prefix(end + 1);
  }
  if (pending.append(data).size() > kMaxLineBytes)
    throw Error("a watch event is over {} bytes", kMaxLineBytes);
}

std::optional<Duration> retry_after_of(const http::Response& head) {
  const auto seconds = to_number<unsigned>(head.header("Retry-After"));
  return seconds ? std::optional<Duration>{std::chrono::seconds(*seconds)} : std::nullopt;
}

http::ConnectionOptions options_of(const Config& config) {
  http::ConnectionOptions options{
      .name = "the API server at " + config.server_url().address.to_string(),
      .url = config.server_url(),
      .ca_pem = config.ca_pem,
      .tls_server_name = config.tls_server_name,
      .skip_tls_verify = config.skip_tls_verify};
  if (config.proxy_url.empty()) return options;
  const std::string_view proxy = config.proxy_url;
  if (proxy.find("://") != std::string_view::npos && !proxy.starts_with("http://")) {
    throw BadInput(
        "{} proxies are not supported; use an http:// proxy, or point --kubeconfig at `kubectl "
        "proxy`",
        proxy.substr(0, proxy.find(':')));
  }
  options.proxy = parse_url(proxy, {.default_scheme = "http", .credentials = true});
  return options;
}

class HttpTransport : public Transport {
 public:
  explicit HttpTransport(const Config& config) : options_(options_of(config)), source_(config) {}

  Response send(const Request& request) override {
    http::Request message{request.method, request.path, {}, request.body};
    if (!request.content_type.empty()) message.headers = {{"Content-Type", request.content_type}};
    return authorized(
        {.message = std::move(message), .timeout = request.timeout, .stop = request.stop});
  }

  Response watch(const std::string& path, Duration max_silence, const LineHandler& on_line,
                 std::stop_token stop) override {
    std::string pending;
    const auto on_data = [&](std::string_view data) { feed_lines(pending, data, on_line); };
    try {
      return authorized({.message = {.target = path},
                         .timeout = max_silence,
                         .streams = true,
                         .on_data = on_data,
                         .stop = stop});
    } catch (const Error&) {
      if (stop.stop_requested()) return {.status = 200};
      throw;
    }
  }

 private:
  // A request that was refused with 401 did nothing, so it is safe to repeat.
  Response authorized(http::BlockingRequest exchange) {
    exchange.message.target.insert(0, options_.url.path);
    exchange.message.headers.push_back({"Accept", "application/json, */*"});
    const Credentials first = source_.current(wall_clock());
    Response response = perform(exchange, first);
    if (response.status != 401) return response;
    source_.reject(first);
    const Credentials second = source_.current(wall_clock());
    return second == first ? response : perform(exchange, second);
  }

  Response perform(http::BlockingRequest exchange, const Credentials& credentials) {
    if (!credentials.token.empty())
      exchange.message.headers.push_back({"Authorization", "Bearer " + credentials.token});
    std::unique_ptr<http::BlockingConnection> connection = take_connection(credentials);
    try {
      http::Response response = connection->perform(exchange);
      put_back(std::move(connection), credentials);
      return {response.status, std::move(response.body), retry_after_of(response)};
    } catch (const Error&) {
      drop_idle_connections();
      throw;
    }
  }

  std::unique_ptr<http::BlockingConnection> take_connection(const Credentials& credentials) {
    {
      const Lock lock(mutex_);
      if (idle_certificate_ != credentials.certificate_pem) idle_.clear();
      idle_certificate_ = credentials.certificate_pem;
      if (!idle_.empty()) {
        std::unique_ptr<http::BlockingConnection> connection = std::move(idle_.back());
        idle_.pop_back();
        return connection;
      }
    }
    http::ConnectionOptions options = options_;
    options.client_certificate_pem = credentials.certificate_pem;
    options.client_key_pem = credentials.key_pem;
    return std::make_unique<http::BlockingConnection>(options);
  }

  void put_back(std::unique_ptr<http::BlockingConnection> connection,
                const Credentials& credentials) {
    const Lock lock(mutex_);
    if (idle_certificate_ == credentials.certificate_pem) idle_.push_back(std::move(connection));
  }

  // Whatever killed one connection has probably killed the others, and each would take a whole
  // timeout to say so.
  void drop_idle_connections() {
    const Lock lock(mutex_);
    idle_.clear();
  }

  const http::ConnectionOptions options_;
  CredentialSource source_;
  Mutex mutex_;
  std::string idle_certificate_ GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<http::BlockingConnection>> idle_ GUARDED_BY(mutex_);
};

}  // namespace

std::shared_ptr<Transport> connect(Config config) {
  return std::make_shared<HttpTransport>(config);
}

}  // namespace relayout::kube
