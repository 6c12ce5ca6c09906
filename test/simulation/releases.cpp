#include "releases.h"

#include "common/base/encoding.h"
#include "scheduler/model/minion_flags.h"

namespace minion::simulation {
namespace {

std::string program_of(std::string_view revision) {
  return fmt::format("the program of {}", revision);
}

}  // namespace

Releases::Releases(World& world) : HttpServer(world), world_(world) {
  compatible_ = !world_.one_in(4);
  add(compatible_);
}

void Releases::publish_next() {
  if (compatible_ && has_changed() && world_.one_in(4)) {
    current_ = world_.random().below(all_.size());
    return;
  }
  if (world_.one_in(4)) {
    pod_network_ += "-new";
    compatible_ = false;
  }
  add(true);
}

std::string Releases::pod_network() const {
  return scheduler::network_mode_in(scheduler::flags_in(current().revision.arguments)).network;
}

void Releases::add(bool reports_revision) {
  current_ = all_.size();
  const std::string id = fmt::format("minion-{}", all_.size() + 1);
  const std::string program = program_of(id);
  const contract::Revision revision{id, sha256_hex(program), "", {"--pod-network=" + pod_network_}};
  Json variables = Json::array();
  if (reports_revision) {
    variables.push(Json::object(
        {{"name", contract::kRevisionVariable}, {"value", encode_revision(revision).dump()}}));
  }
  const Json command = Json()
                           .set("arguments", revision.arguments)
                           .set("environment", Json().set("variables", variables));
  const bool is_larger = has_changed() && world_.one_in(3);
  all_.push_back(
      {.id = mesos::ExecutorId(id),
       .info = std::make_shared<const Json>(Json().set("name", id).set("command", command)),
       .size = {Millicpu(is_larger ? 350 : 250), mebibytes(64)},
       .revision = revision,
       .program_url = fmt::format("{}/{}", kUrl, id),
       .program_size = Bytes(std::ssize(program))});
}

void Releases::serve(const std::shared_ptr<fakes::HttpCall>& call) {
  if (kUrl + call->request.url != current().program_url) return call->reply(http::kNotFound, "");
  const std::string program = program_of(current().id.str());
  if (!world_.strikes(Fault::kBadDownload, 3)) return call->reply(http::kOk, program);
  switch (world_.random().below(4)) {
    case 0: return call->reply(http::kOk, program.substr(1) + "?");
    case 1: return call->reply(http::kOk, program + "?");
    case 2: return call->begin();
    default:
      call->begin();
      call->write(program.substr(0, 5));
      return call->reset();
  }
}

}  // namespace minion::simulation
