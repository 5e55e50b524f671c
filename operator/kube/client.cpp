#include "kube/client.h"

#include <algorithm>

#include "base/text.h"
#include "base/url.h"
#include "kube/object.h"
#include "kube/timing.h"

namespace relayout::kube {
namespace {

// A page is parsed whole, and may be full of results of a megabyte each.
constexpr int kPageSize = 50;
constexpr int kMaxRepeats = 10;
constexpr int kMaxLogBytes = 1 << 20;
constexpr Duration kWatchGrace = std::chrono::seconds(5);
constexpr const char* kJsonType = "application/json";
constexpr const char* kAsManager = "?fieldManager=relayout";

// By default the server drops a misspelt field, and makes the object without it.
std::string creation_path(const Json& object) {
  return resource_of(object).path(namespace_name(object)) + kAsManager + "&fieldValidation=Strict";
}

ApiError refusal(const Request& request, const Response& response) {
  const Json status = Json::parse(response.body, nullptr, false);
  std::string message = dig_string(status, {"message"});
  if (message.empty()) {
    message = fmt::format("{} {} gave HTTP {}: {}", request.method,
                          request.path.substr(0, request.path.find('?')), response.status,
                          ellipsize(trim(response.body), 200));
  }
  const Json& causes = dig(status, {"details", "causes"});
  return {response.status, dig_string(status, {"reason"}), message,
          causes.empty() ? "" : dig_string(causes.front(), {"reason"})};
}

// An empty name would address the whole collection, and a DELETE would empty it.
std::string object_path(const Resource& resource, std::string_view namespace_name,
                        std::string_view name) {
  if (name.empty()) throw Error("a {} needs a name", resource.kind);
  if (resource.namespaced && namespace_name.empty()) {
    throw Error("{} {} needs a namespace", resource.kind, name);
  }
  return resource.path(namespace_name, name);
}

std::string object_path(const Json& object) {
  return object_path(resource_of(object), namespace_name(object), name(object));
}

std::string selection_path(const Selection& selection, const std::string& query) {
  std::string path = selection.resource.path(selection.namespace_name) + "?" + query;
  if (!selection.label_selector.empty()) {
    path += "&labelSelector=" + url_escape(selection.label_selector);
  }
  if (!selection.field_selector.empty()) {
    path += "&fieldSelector=" + url_escape(selection.field_selector);
  }
  return path;
}

bool is_list(const Json& page) {
  const Json& items = dig(page, {"items"});
  // Go writes an empty list that was never made as null.
  if (items.is_null()) return page.contains("items");
  return items.is_array() &&
         std::ranges::all_of(items, [](const Json& item) { return item.is_object(); });
}

WatchEvent parse_watch_event(std::string_view line) {
  Json event = parse_json(line, "a watch event");
  const std::string type = dig_string(event, {"type"});
  if (!dig(event, {"object"}).is_object()) throw Error("a watch event has no object");
  Json& object = event["object"];
  if (type == "ADDED" || type == "MODIFIED") return {WatchEvent::Type::kChanged, std::move(object)};
  if (type == "DELETED") return {WatchEvent::Type::kDeleted, std::move(object)};
  if (type == "BOOKMARK") return {WatchEvent::Type::kBookmark, std::move(object)};
  throw ApiError(static_cast<int>(dig_int(object, {"code"}, 500)), dig_string(object, {"reason"}),
                 dig_string(object, {"message"}));
}

}  // namespace

Client::Client(std::shared_ptr<Transport> transport, Duration timeout)
    : transport_(std::move(transport)), timeout_(timeout) {}

Response Client::send(Request request) {
  request.timeout = timeout_;
  Duration waited{};
  for (int repeats = 0;; ++repeats) {
    Response response = transport_->send(request);
    if (response.ok()) return response;
    const bool busy = (response.status == 429 || response.status >= 500) && response.retry_after;
    if (busy) waited += *response.retry_after;
    if (!busy || repeats == kMaxRepeats || waited >= timeout_ ||
        !sleep_for(*response.retry_after, request.stop)) {
      throw refusal(request, response);
    }
  }
}

Json Client::send_json(Request request) {
  const std::string body = send(std::move(request)).body;
  // The server's fault must not look like the user's BadInput.
  try {
    return parse_json(body, "the API server's reply");
  } catch (const BadInput& error) {
    throw Error("{}", error.what());
  }
}

std::optional<Json> Client::get(const Resource& resource, std::string_view namespace_name,
                                std::string_view name) {
  try {
    return send_json({.path = object_path(resource, namespace_name, name)});
  } catch (const ApiError& error) {
    if (error.not_found()) return std::nullopt;
    throw;
  }
}

std::vector<Json> Client::list(const Selection& selection) {
  for (int attempt = 1;; ++attempt) {
    try {
      std::vector<Json> items;
      list_each(selection, [&](Json item) { items.push_back(std::move(item)); });
      return items;
    } catch (const ApiError& error) {
      if (!error.expired() || attempt == 3) throw;
    }
  }
}

std::string Client::list_each(const Selection& selection, const std::function<void(Json)>& on_item,
                              const std::stop_token& stop) {
  const std::string first_page = selection_path(selection, fmt::format("limit={}", kPageSize));
  for (std::string path = first_page;;) {
    Json page = send_json({.path = path, .stop = stop});
    // Read as an empty list, a proxy's stray reply would make every object look deleted.
    if (!is_list(page)) {
      throw Error("the list of {} has no items", selection.resource.plural);
    }
    for (Json& item : page["items"]) {
      item["apiVersion"] = selection.resource.api_version;
      item["kind"] = selection.resource.kind;
      on_item(std::move(item));
    }
    const std::string token = dig_string(page, {"metadata", "continue"});
    if (token.empty()) return resource_version(page);
    path = first_page + "&continue=" + url_escape(token);
  }
}

void Client::watch(const Selection& selection, std::string_view resource_version, Duration timeout,
                   const std::function<void(WatchEvent)>& on_event, std::stop_token stop) {
  const std::string path = selection_path(
      selection,
      fmt::format("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                  std::chrono::ceil<std::chrono::seconds>(timeout).count(),
                  url_escape(resource_version)));
  const auto on_line = [&](std::string_view line) { on_event(parse_watch_event(line)); };
  const Response response = transport_->watch(path, timeout + kWatchGrace, on_line, stop);
  if (!response.ok() && !stop.stop_requested()) throw refusal({.path = path}, response);
}

Json Client::create(const Json& object) {
  return send_json({"POST", creation_path(object), kJsonType, dump(object)});
}

void Client::try_create(const Json& object) {
  send({"POST", creation_path(object) + "&dryRun=All", kJsonType, dump(object)});
}

Json Client::update(const Json& object) {
  return send_json({"PUT", object_path(object) + kAsManager, kJsonType, dump(object)});
}

Json Client::update_status(const Json& object) {
  return send_json({"PUT", object_path(object) + "/status" + kAsManager, kJsonType, dump(object)});
}

Json Client::apply(const Json& object) {
  return send_json({"PATCH", object_path(object) + kAsManager + "&force=true",
                    "application/apply-patch+yaml", dump(object)});
}

Json Client::merge_patch(const Resource& resource, std::string_view namespace_name,
                         std::string_view name, const Json& patch) {
  return send_json({"PATCH", object_path(resource, namespace_name, name) + kAsManager,
                    "application/merge-patch+json", dump(patch)});
}

bool Client::remove(const Json& object, std::optional<Duration> grace) {
  Json options{
      {"apiVersion", "v1"}, {"kind", "DeleteOptions"}, {"propagationPolicy", "Background"}};
  if (!uid(object).empty()) options["preconditions"]["uid"] = uid(object);
  if (grace) options["gracePeriodSeconds"] = *grace / std::chrono::seconds{1};
  try {
    send({"DELETE", object_path(object), kJsonType, dump(options)});
    return true;
  } catch (const ApiError& error) {
    if (error.not_found() || error.conflict()) return false;
    throw;
  }
}

std::string Client::pod_log(std::string_view namespace_name, std::string_view pod,
                            const LogOptions& options) {
  std::string path = fmt::format("{}/log?tailLines={}&limitBytes={}&previous={}",
                                 object_path(kPods, namespace_name, pod), options.tail_lines,
                                 kMaxLogBytes, options.previous);
  if (!options.container.empty()) path += "&container=" + url_escape(options.container);
  return send({.path = path}).body;
}

bool Client::serves(const Resource& resource) {
  try {
    const Json group = send_json({.path = resource.group_path()});
    return std::ranges::any_of(dig(group, {"resources"}), [&](const Json& served) {
      return dig_string(served, {"name"}) == resource.plural;
    });
  } catch (const ApiError& error) {
    if (error.not_found()) return false;
    throw;
  }
}

}  // namespace relayout::kube
