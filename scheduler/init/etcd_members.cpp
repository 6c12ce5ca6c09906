#include "scheduler/init/etcd_members.h"

#include "common/base/strings.h"
#include "common/base/wait.h"
#include "common/http/client.h"
#include "common/mesos/tls.h"

namespace minion::scheduler::init {
namespace {

// etcd serves its gRPC calls as JSON too.
Result<Json> call_etcd(Host& host, const Record& record, std::string_view verb, const Json& body) {
  const auto tls =
      mesos::read_tls_files(pki_file("etcd/ca.crt"), pki_file("etcd/healthcheck-client.crt"),
                            pki_file("etcd/healthcheck-client.key"));
  if (!tls) return fail(tls.error());
  http::Client client(host.loop(), {.tls = *tls});
  const std::string url = fmt::format("https://{}:2379/v3/cluster/member/{}", record.joining, verb);
  const auto answer = minion::wait_for(
      host.loop(), client.send({.method = "POST", .url = url, .body = body.dump()}));
  if (!answer) return fail(answer.error(), "cannot reach the etcd at {}", record.joining);
  const Json json = Json::parse(answer->body).value_or(Json());
  if (answer->ok()) return json;
  return fail("the etcd at {} answers: {}", record.joining,
              printable(json["message"].string(answer->body)));
}

JsonView own_member(JsonView list, const Record& record) {
  for (const JsonView member : list["members"].items()) {
    if (member["peerURLs"].strings() == std::vector{record.etcd_peer_url()}) return member;
  }
  return {};
}

Result<> try_to_add(Host& host, Record& record) {
  auto list = call_etcd(host, record, "list", Json::object());
  if (list && !own_member(*list, record)) {
    list = call_etcd(
        host, record, "add",
        Json::object({{"peerURLs", Json::array({record.etcd_peer_url()})}, {"isLearner", true}}));
  }
  if (!list) return fail(list.error());
  // A member has a name once it has run. To come back without its data would break etcd's log.
  const JsonView own = own_member(*list, record);
  if (!own["name"].text().empty() && !path_exists(kEtcdLog)) {
    return hopeless(
        fmt::format("etcd still has the member {} at this address; remove that with `etcdctl "
                    "member remove` first",
                    printable(own["name"].text())));
  }
  std::vector<std::string> members;
  for (const JsonView member : (*list)["members"].items()) {
    const std::string name = member == own ? record.name : member["name"].string();
    if (member != own && name == record.name)
      return hopeless(fmt::format(
          "another host of the control plane is called {}; give this one its own host name", name));
    for (const std::string& url : member["peerURLs"].strings()) members.push_back(name + "=" + url);
  }
  record.etcd_members = join(members, ",");
  return {};
}

Result<> try_to_promote(Host& host, const Record& record) {
  const auto list = call_etcd(host, record, "list", Json::object());
  if (!list) return fail(list.error());
  const JsonView own = own_member(*list, record);
  if (!own) return hopeless("this host's member has been removed from etcd");
  if (!own["isLearner"].boolean()) return {};
  return call_etcd(host, record, "promote", Json::object({{"ID", own["ID"]}}))
      .map([](const Json& /*answer*/) {});
}

}  // namespace

Result<> add_learner(Host& host, Record& record) {
  // etcd takes no member until its last one has been connected for some seconds.
  return host
      .wait_for(fmt::format("the etcd at {} to take this host as a learner", record.joining),
                [&] { return try_to_add(host, record); })
      .and_then([&] { return record.save(host); });
}

Result<> promote_learner(Host& host, Record& record) {
  return host
      .wait_for("the learner to catch up, and get its vote",
                [&] { return try_to_promote(host, record); })
      .and_then([&] {
        record.joining.clear();
        return record.save(host);
      });
}

}  // namespace minion::scheduler::init
