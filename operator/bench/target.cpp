#include "bench/target.h"

#include <algorithm>

#include "base/redact.h"
#include "base/text.h"
#include "base/version.h"
#include "protocol/gateway_names.h"

namespace relayout::bench {
namespace {

constexpr std::string_view kVersion = "/v1";
// After [DONE], the response's own end is wanted only to use the connection again.
constexpr auto kLongestWaitAfterDone = std::chrono::seconds(1);
constexpr Duration kLookUpConnectTimeout = std::chrono::seconds(3);
constexpr Duration kLookUpPause{250};

bool remove_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

// Like /api/v3 or /v1beta/openai.
bool names_a_version(std::string_view path) {
  return std::ranges::any_of(split(path, '/'), [](std::string_view segment) {
    return segment.size() > 1 && segment[0] == 'v' && segment[1] >= '0' && segment[1] <= '9';
  });
}

void check_header(const http::Header& header) {
  const auto is_control = [](unsigned char c) { return c < ' ' || c == 0x7f; };
  if (std::ranges::any_of(header.name + header.value, is_control)) {
    throw BadInput("the value for the header {} has a line break or another control character",
                   ellipsize(header.name, 40));
  }
}

bool is_passing_trouble(const std::optional<http::Failure>& failure, int status) {
  if (failure) return failure->kind != http::Failure::Kind::kProtocol;
  return status == 429 || (status >= 502 && status <= 504);
}

struct Pending {
  Judge judge;
  Json extra_body;
  Target::OnReply on_reply;
  http::Clock::time_point due;
  http::Call call;
  std::string worker;

  double elapsed() const { return seconds_in(http::Clock::now() - due); }
};

}  // namespace

Target::Target(http::Loop& loop, TargetOptions options)
    : loop_(loop),
      options_(std::move(options)),
      root_(parse_url(options_.url)),
      startup_deadline_(http::Clock::now() + options_.startup_timeout) {
  if (root_.path.find('?') != std::string::npos) {
    throw BadInput("a URL with a query is not supported; pass a key with --api-key or --header");
  }
  const bool is_route =
      remove_suffix(root_.path, "/chat/completions") || remove_suffix(root_.path, "/completions");
  root_is_base_url_ =
      !remove_suffix(root_.path, kVersion) && (is_route || names_a_version(root_.path));
  client_ = std::make_unique<http::Client>(loop, root_, options_.client);

  add_header("User-Agent", fmt::format("relayout/{}", version()));
  if (!options_.api_key.empty()) add_header("Authorization", "Bearer " + options_.api_key);
  if (!options_.bench_key.empty()) add_header(protocol::kBenchKeyHeader, options_.bench_key);
  add_header(protocol::kRetriesHeader, "0");
  std::ranges::for_each(options_.headers, check_header);
}

void Target::add_header(std::string_view name, std::string value) {
  if (!http::find_header(options_.headers, name).empty()) return;
  options_.headers.push_back({std::string(name), std::move(value)});
}

http::Request Target::request_for(std::string_view path, std::string body) const {
  if (root_is_base_url_ && path.starts_with(kVersion)) path.remove_prefix(kVersion.size());
  http::Request request{.target = std::string(path), .headers = options_.headers};
  if (!body.empty()) {
    request.method = "POST";
    request.headers.push_back({"Content-Type", "application/json"});
    request.body = std::move(body);
  }
  return request;
}

void Target::note_headers(const http::Headers& headers) {
  heard_ = true;
  simulated_ |= http::find_header(headers, "X-Relayout-Simulated") == "true";
  // llama-server hangs up after every stream without saying so, which would fail the next request
  // on that connection. To retry instead would also hide servers that drop requests.
  if (http::find_header(headers, "Server") == "llama.cpp") add_header("Connection", "close");
}

// Error bodies may quote the key that they refuse, and results get passed around.
void Target::redact(Reply& reply, const Json& extra_body) const {
  Json headers;
  for (const auto& [name, value] : options_.headers) headers[name].push_back(value);
  const Secrets secrets = secrets_of(Json::array({headers, extra_body}));
  reply.detail = relayout::redact(reply.detail, secrets);
  reply.excerpt = relayout::redact(reply.excerpt, secrets);
  reply.output = relayout::redact(reply.output, secrets);
}

void Target::send(const Prompt& prompt, const RequestOptions& options,
                  std::optional<http::Clock::time_point> due, OnReply on_reply) {
  http::Request request =
      request_for(path_of(prompt.route), request_body(prompt, model(), options.extra_body));
  if (!prompt.session.empty())
    request.headers.push_back({std::string(protocol::kSessionHeader), prompt.session});

  const auto pending =
      std::make_shared<Pending>(Pending{Judge(prompt, options.extra_body), options.extra_body,
                                        std::move(on_reply), due.value_or(http::Clock::now())});
  const auto finish = [this, pending](const std::optional<http::Failure>& failure) {
    Reply reply = std::move(pending->judge).finish(failure, pending->elapsed());
    reply.worker = pending->worker;
    if (other_model_.empty() && reply.model != model()) other_model_ = reply.model;
    if (!reply.valid() || !reply.output.empty()) redact(reply, pending->extra_body);
    pending->on_reply(std::move(reply), pending->due);
  };
  const auto on_head = [this, pending](int status, const http::Headers& headers) {
    pending->judge.head(status);
    pending->worker = ellipsize(http::find_header(headers, protocol::kWorkerHeader), 100);
    has_answered_ |= status == 200;
    note_headers(headers);
  };
  const auto on_body = [pending, finish](std::string_view bytes) {
    pending->judge.body(bytes, pending->elapsed());
    if (pending->judge.ended()) pending->call.end_within(kLongestWaitAfterDone);
    if (!pending->judge.overflowed()) return;
    pending->call.cancel();
    finish(std::nullopt);
  };
  pending->call = client_->send(request, {.total = options.timeout}, {on_head, on_body, finish});
}

void Target::cancel_all() {
  client_ = std::make_unique<http::Client>(loop_, root_, options_.client);
}

std::vector<Reply> Target::ask(const std::vector<Prompt>& prompts, const RequestOptions& options) {
  std::vector<Reply> replies(prompts.size());
  size_t waiting = prompts.size();
  for (size_t i = 0; i < prompts.size(); ++i) {
    send(prompts[i], options, std::nullopt, [&, i](Reply reply, auto /*due*/) {
      replies[i] = std::move(reply);
      if (--waiting == 0) wake();
    });
  }
  wait_until([&] { return waiting == 0; });
  return replies;
}

Target::Fetched Target::fetch(const http::Request& request, Duration delay) {
  std::optional<Fetched> fetched;
  http::Timer start(loop_);
  start.after(delay, [&] {
    client_->fetch(request, {.connect = kLookUpConnectTimeout, .total = options_.look_up_timeout},
                   [&](const std::optional<http::Failure>& failure, http::Response response) {
                     fetched = {failure, std::move(response)};
                     wake();
                   });
  });
  wait_until([&] { return fetched.has_value(); });
  if (fetched->response.status != 0) note_headers(fetched->response.headers);
  // A server that refuses a route may leave the body unread, and take it for the next request.
  if (fetched->response.status != 200) cancel_all();
  return *std::move(fetched);
}

LookUp Target::look_up(std::string_view path, const Json& body) {
  // A server that has only ever been silent would cost a timeout for every route.
  if (silent_routes_.contains(std::string(path)) || (!silent_routes_.empty() && !heard_)) {
    return {.problem = "an earlier request timed out", .inconclusive = true};
  }
  const http::Request request = request_for(path, body.is_null() ? "" : dump(body));
  Fetched got = fetch(request, {});
  const auto inconclusive = [&] { return is_passing_trouble(got.failure, got.response.status); };
  while (inconclusive() && http::Clock::now() < startup_deadline_)
    got = fetch(request, kLookUpPause);
  if (inconclusive() && heard_) got = fetch(request, kLookUpPause);

  if (got.failure) {
    if (got.failure->kind == http::Failure::Kind::kTimeout) silent_routes_.emplace(path);
    return {.problem = got.failure->message, .inconclusive = inconclusive()};
  }
  if (got.response.status != 200) {
    return {.problem = fmt::format("HTTP {}", got.response.status), .inconclusive = inconclusive()};
  }
  try {
    return {.answer = parse_json(got.response.body, path)};
  } catch (const BadInput&) {
    cancel_all();  // As good as refused.
    return {.problem = "the answer is not JSON"};
  }
}

void Target::wait_until(const std::function<bool()>& done) {
  while (!interrupted_ && !done()) loop_.run();
  if (!interrupted_) return;
  cancel_all();
  throw Interrupted();
}

void Target::interrupt() {
  interrupted_ = true;
  wake();
}

}  // namespace relayout::bench
