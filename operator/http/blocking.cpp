#include "http/blocking.h"

#include <fcntl.h>
#include <httplib.h>

#include "base/error.h"
#include "base/mutex.h"
#include "base/version.h"
#include "http/channel.h"

namespace relayout::http {
namespace {

constexpr Duration kLongestConnect = std::chrono::seconds(10);

// Lets another thread break off a connection at any stage; httplib's own stop() waits for a
// connect or a handshake to end. It holds a duplicate, whose number cannot be reused under it.
class SocketBreaker {
 public:
  ~SocketBreaker() { track(-1); }

  void track(int socket) {
    const Lock lock(mutex_);
    if (socket_ >= 0) close(socket_);
    socket_ = socket < 0 ? -1 : fcntl(socket, F_DUPFD_CLOEXEC, 0);
  }

  void break_off() {
    const Lock lock(mutex_);
    if (socket_ >= 0) shutdown(socket_, SHUT_RDWR);
  }

 private:
  Mutex mutex_;
  int socket_ GUARDED_BY(mutex_) = -1;
};

// httplib would send the first certificate alone, without the intermediates after it.
void use_client_certificate(SSL_CTX* context, const ConnectionOptions& options) {
  using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;
  using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;
  const Bio chain(BIO_new_mem_buf(options.client_certificate_pem.c_str(), -1), BIO_free);
  const auto next = [&] {
    return Certificate(PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr), X509_free);
  };
  const Bio key_text(BIO_new_mem_buf(options.client_key_pem.c_str(), -1), BIO_free);
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(key_text.get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  const Certificate leaf = next();
  const bool usable =
      leaf && key && SSL_CTX_use_cert_and_key(context, leaf.get(), key.get(), nullptr, 1) == 1;
  while (const Certificate issuer = next()) SSL_CTX_add1_chain_cert(context, issuer.get());
  ERR_clear_error();
  if (!usable)
    throw BadInput("the client certificate and key are not a matching, unencrypted PEM pair");
}

// httplib knows only the host that it connects to, so OpenSSL sends and checks the name itself.
void expect_server_name(httplib::SSLClient& client, std::string& name) {
  SSL_CTX* context = static_cast<SSL_CTX*>(client.tls_context());
  X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(context);
  client.enable_server_hostname_verification(false);
  if (X509_VERIFY_PARAM_set1_ip_asc(checks, name.c_str()) == 1) return;
  ERR_clear_error();
  if (name.empty() || X509_VERIFY_PARAM_set1_host(checks, name.c_str(), name.size()) != 1) {
    throw BadInput("\"{}\" cannot be a server's name", name);
  }
  SSL_CTX_set_app_data(context, name.data());
  SSL_CTX_set_info_callback(context, [](const SSL* session, int stage, int) {
    if (stage != SSL_CB_HANDSHAKE_START) return;
    SSL_set_tlsext_host_name(const_cast<SSL*>(session),
                             SSL_CTX_get_app_data(SSL_get_SSL_CTX(session)));
  });
}

std::unique_ptr<httplib::ClientImpl> tls_client(const ConnectionOptions& options,
                                                std::string& server_name) {
  auto client =
      std::make_unique<httplib::SSLClient>(options.url.address.host, options.url.address.port);
  if (!client->is_valid()) throw Error("OpenSSL cannot start");
  SSL_CTX* context = static_cast<SSL_CTX*>(client->tls_context());
  client->enable_server_certificate_verification(!options.skip_tls_verify);
  client->load_ca_cert_store(options.ca_pem.data(), options.ca_pem.size());
  // As in Go, a trusted certificate need not be a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  expect_server_name(*client, server_name);
  if (!options.client_certificate_pem.empty()) use_client_certificate(context, options);
  // httplib would repeat the proxy's password inside the tunnel. Only the CONNECT has no agent of
  // ours.
  client->set_header_writer([](httplib::Stream& stream, httplib::Headers& headers) {
    const auto agent = headers.find("User-Agent");
    if (agent != headers.end() && agent->second.starts_with("relayout/")) {
      headers.erase("Proxy-Authorization");
    }
    std::string lines;
    for (const auto& [name, value] : headers) lines += fmt::format("{}: {}\r\n", name, value);
    return stream.write(lines + "\r\n");
  });
  return client;
}

std::string cause_of(const httplib::Result& result, bool out_of_time, Duration timeout) {
  if (result.error() == httplib::Error::SSLServerVerification) {
    return fmt::format(
        "its certificate is not trusted: {}",
        X509_verify_cert_error_string(static_cast<long>(result.ssl_backend_error())));
  }
  if (out_of_time) return "no answer within " + format_duration(timeout);
  switch (result.error()) {
    case httplib::Error::Read:
      return "the connection broke";
    case httplib::Error::ProxyConnection:
      return "the proxy refused the connection";
    default:
      return httplib::to_string(result.error());
  }
}

}  // namespace

struct BlockingConnection::State {
  std::string name;
  std::string server_name;
  SocketBreaker breaker;
  std::unique_ptr<httplib::ClientImpl> client;
};

BlockingConnection::BlockingConnection(const ConnectionOptions& options)
    : state_(std::make_unique<State>()) {
  state_->name = options.name;
  state_->server_name =
      options.tls_server_name.empty() ? options.url.address.host : options.tls_server_name;
  state_->client = options.url.tls ? tls_client(options, state_->server_name)
                                   : std::make_unique<httplib::ClientImpl>(
                                         options.url.address.host, options.url.address.port);
  httplib::ClientImpl& client = *state_->client;
  client.set_keep_alive(true);
  client.set_tcp_nodelay(true);
  client.set_path_encode(false);
  client.set_socket_options([&breaker = state_->breaker](int socket) {
    probe_when_silent(socket, 30, 5, 3);  // Notices a dead server in 45 s, as client-go does.
    breaker.track(socket);
  });
  if (options.proxy) {
    client.set_proxy(options.proxy->address.host, options.proxy->address.port);
    client.set_proxy_basic_auth(options.proxy->user, options.proxy->password);
  }
}

BlockingConnection::~BlockingConnection() = default;

Response BlockingConnection::perform(const BlockingRequest& exchange) {
  httplib::ClientImpl& client = *state_->client;
  client.set_connection_timeout(std::min(exchange.timeout, kLongestConnect));
  client.set_read_timeout(exchange.timeout);
  client.set_write_timeout(exchange.timeout);
  client.set_max_timeout(exchange.streams ? Duration::zero() : exchange.timeout);

  Response response;
  std::exception_ptr thrown;
  httplib::Request request;
  request.method = exchange.message.method;
  request.path = exchange.message.target;
  request.body = exchange.message.body;
  for (const auto& [name, value] : exchange.message.headers) request.headers.emplace(name, value);
  request.set_header("User-Agent", fmt::format("relayout/{}", version()));
  Clock::time_point counted_from = Clock::now();
  request.start_time_ =
      counted_from;  // The total timeout counts from it, and send() leaves it unset.
  request.response_handler = [&](const httplib::Response& head) {
    response.status = head.status;
    return !exchange.stop.stop_requested();
  };
  request.content_receiver = [&](const char* data, size_t size, size_t, size_t) {
    if (exchange.streams) counted_from = Clock::now();
    if (Clock::now() - counted_from > exchange.timeout) return false;
    // Unwinding through httplib is avoided: it would not leave the connection in a known state.
    try {
      if (exchange.on_data && response.status == 200) {
        exchange.on_data({data, size});
      } else if (response.body.append(data, size).size() > exchange.max_bytes) {
        throw Error("{}: the reply is over {} bytes", state_->name, exchange.max_bytes);
      }
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  };

  const std::stop_callback on_stop(exchange.stop, [this] { state_->breaker.break_off(); });
  if (exchange.stop.stop_requested()) throw Error("{}: stopped", state_->name);
  const httplib::Result result = client.send(request);
  if (thrown) std::rethrow_exception(thrown);
  if (result) {
    response.status = result->status;
    for (const auto& [name, value] : result->headers) response.headers.push_back({name, value});
    return response;
  }
  const bool out_of_time = Clock::now() - counted_from >= exchange.timeout * 0.9;
  if (result.error() == httplib::Error::Connection && !out_of_time)
    throw NoListener("{}: cannot connect", state_->name);
  throw Error("{}: {}", state_->name, cause_of(result, out_of_time, exchange.timeout));
}

}  // namespace relayout::http
