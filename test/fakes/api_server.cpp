#include "test/fakes/api_server.h"

#include "common/base/strings.h"

namespace minion::fakes {
namespace {

// "/api/v1/namespaces/default/pods/web/status?a=b"
struct Target {
  explicit Target(std::string_view url) {
    const std::size_t mark = std::min(url.find('?'), url.size());
    query = url.substr(mark);
    std::vector<std::string> parts = split(url.substr(1, mark - 1), '/');
    std::size_t next = parts.front() == "apis" ? 3 : 2;
    if (parts.size() > next + 2 && parts[next] == "namespaces") next += 2;
    parts.resize(next + 2);
    resource = parts[next];
    name = parts[next + 1];
  }

  std::string resource;
  std::string name;
  std::string_view query;
};

std::int64_t number_in_query(std::string_view query, std::string_view key) {
  const std::string_view rest = query.substr(query.find(key) + key.size());
  return parse_integer(rest.substr(0, rest.find('&'))).value_or(0);
}

void set_in_metadata(Json& object, std::string_view key, Json value) {
  Json metadata = object["metadata"];
  metadata.set(key, std::move(value));
  object.set("metadata", std::move(metadata));
}

// The conditions of a status patch, without its directives.
Json plain_conditions(JsonView status) {
  Json conditions = Json::array();
  for (const JsonView condition : status["conditions"].items()) {
    if (!condition["$patch"]) conditions.push(condition);
  }
  return conditions;
}

}  // namespace

Json encode_stored_status(const kube::PodStatus& status) {
  Json json = kube::encode_status_patch(status);
  json.set("conditions", plain_conditions(json)).erase("hostIPs").erase("podIPs");
  return json;
}

void ApiServer::put(const std::string& resource, Json object) {
  Collection& collection = collections_[resource];
  publish(collection, "MODIFIED", object);
  const std::string name = object["metadata"]["name"].string();
  collection.objects[name] = std::move(object);
}

void ApiServer::remove(const std::string& resource, const std::string& name) {
  Collection& collection = collections_[resource];
  if (auto gone = collection.objects.extract(name)) publish(collection, "DELETED", gone.mapped());
}

JsonView ApiServer::find(const std::string& resource, const std::string& name) const {
  const auto collection = collections_.find(resource);
  if (collection == collections_.end()) return {};
  const auto object = collection->second.objects.find(name);
  if (object == collection->second.objects.end()) return {};
  return object->second;
}

void ApiServer::publish(Collection& collection, std::string_view type, Json& object) {
  set_in_metadata(object, "resourceVersion", std::to_string(++revision_));
  const std::string& event = collection.history[revision_] =
      fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object.dump());
  std::erase_if(collection.watches, [](const auto& call) { return !call->is_open(); });
  for (const auto& call : collection.watches) call->write(event);
}

void ApiServer::expire_watches(const std::string& resource) {
  Collection& collection = collections_[resource];
  collection.history.clear();
  collection.forgotten_up_to = ++revision_;
  for (const auto& call : std::exchange(collection.watches, {})) call->end();
}

void ApiServer::delete_pod(const std::string& name, std::chrono::seconds grace) {
  if (grace == 0s) return remove("pods", name);
  Json pod = find("pods", name);
  set_in_metadata(pod, "deletionTimestamp", format_time(timeline().wall() + grace));
  set_in_metadata(pod, "deletionGracePeriodSeconds", grace.count());
  put("pods", std::move(pod));
}

void ApiServer::set_pod_status(const std::string& name, const kube::PodStatus& status) {
  Json pod = find("pods", name);
  pod.set("status", encode_stored_status(status));
  put("pods", std::move(pod));
}

void ApiServer::record_event(std::string_view body) {
  event_reasons.push_back(Json::parse(body).value()["reason"].string());
}

void ApiServer::serve(const std::shared_ptr<HttpCall>& call) {
  const http::Request& request = call->request;
  const Target target(request.url);
  const bool reads = request.method == "GET";
  if (target.resource == "events" || target.resource == "leases" || request.url == "/version") {
    if (request.method == "POST" && target.resource == "events") record_event(request.body);
    return call->reply(200, R"({"metadata": {"name": "it"}})");
  }
  if (reads && target.name.empty()) {
    Collection& collection = collections_[target.resource];
    if (target.query.find("watch=true") == std::string_view::npos) return list(collection, *call);
    return watch(collection, call, target.query);
  }
  if (request.method == "POST") {
    put(target.resource, Json::parse(request.body).value());
    return call->reply(201, request.body);
  }
  const JsonView object = find(target.resource, target.name);
  if (!object) return call->reply(404, "{}");
  if (reads) return call->reply(200, object.dump());
  target.resource == "pods" ? change_pod(target.name, *call) : patch_node(target.name, *call);
}

void ApiServer::list(const Collection& collection, HttpCall& call) const {
  std::vector<std::string> items;
  // With this selector a client asks only for the revision.
  if (call.request.url.find("metadata.name%3D-") == std::string::npos) {
    for (const auto& [name, object] : collection.objects) items.push_back(object.dump());
  }
  call.reply(200, fmt::format(R"({{"metadata": {{"resourceVersion": "{}"}}, "items": [{}]}})",
                              revision_, join(items, ",")));
}

void ApiServer::watch(Collection& collection, const std::shared_ptr<HttpCall>& call,
                      std::string_view query) {
  const std::int64_t since = number_in_query(query, "resourceVersion=");
  if (since < collection.forgotten_up_to) return call->reply(410, "{}");
  call->begin();
  for (auto it = collection.history.upper_bound(since); it != collection.history.end(); ++it) {
    call->write(it->second);
  }
  collection.watches.push_back(call);
  timeline().after(number_in_query(query, "timeoutSeconds=") * 1s, [call] { call->end(); });
}

void ApiServer::change_pod(const std::string& name, HttpCall& call) {
  const Json body = Json::parse(call.request.body).value();
  const bool deletes = call.request.method == "DELETE";
  const JsonView present = find("pods", name)["metadata"];
  for (const auto& [key, wanted] : body[deletes ? "preconditions" : "metadata"].members()) {
    if (present[key] != wanted) return call.reply(409, "{}");
  }
  if (deletes) {
    delete_pod(name, body["gracePeriodSeconds"].integer() * 1s);
  } else {
    kube::PodStatus status = kube::decode_pod_status(body["status"]);
    // The patch names these conditions either to set them, or to delete them.
    std::erase_if(status.conditions, [](const kube::Condition& condition) {
      return condition.type.starts_with("PodResize") && !condition.holds;
    });
    set_pod_status(name, status);
  }
  call.reply(200, Json::object({{"metadata", find("pods", name)["metadata"]}}).dump());
}

void ApiServer::patch_node(const std::string& name, HttpCall& call) {
  const Json patch = Json::parse(call.request.body).value();
  Json node = find("nodes", name);
  node.set("status", patch["status"]);
  set_in_metadata(node, "labels", patch["metadata"]["labels"]);
  put("nodes", std::move(node));
  call.reply(200, "{}");
}

}  // namespace minion::fakes
