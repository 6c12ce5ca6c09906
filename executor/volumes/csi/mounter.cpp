#include "executor/volumes/csi/mounter.h"

#include "common/base/within.h"
#include "executor/node/pod_events.h"
#include "executor/volumes/csi/api_objects.h"
#include "executor/volumes/csi/client.h"
#include "executor/volumes/csi/expansion.h"
#include "executor/volumes/csi/targets.h"

namespace minion::executor::csi {
namespace {

const kube::CsiVolume& source_of(const MountRequest& request) {
  return std::get<kube::CsiVolume>(request.volume.source);
}

VolumeArguments paths_of(const MountRecord& record) {
  return {record.handle, record.staging_path(), record.target_path()};
}

Task<Result<Mounter::Usage>> ask_for_usage(Loop& loop, DriverPointer driver, Request request) {
  if (!driver || !driver->capabilities.gives_usage) co_return Mounter::Usage();
  const auto answer = co_await call(loop, driver->socket, std::move(request));
  co_return answer.and_then(decode_volume_stats);
}

class CsiMounter final : public Mounter {
 public:
  CsiMounter(const MountContext& context, const KubeletDir& directory,
             const std::optional<Registry>& registry)
      : context_(context), directory_(directory), registry_(registry) {
    if (context.api != nullptr) objects_.emplace(context.api->inputs);
  }

  std::string path_of(const MountRecord& record) const override {
    return directory_.on_host(record.target_path());
  }
  Task<Result<>> plan(MountRecord& record, bool is_first) override;
  Task<Result<>> check_ready(MountRecord record) override;
  Task<Result<MountState>> mount(MountRecord record, MountRequestPointer request) override;
  Task<Result<bool>> maintain(MountRecord record, MountRequestPointer request,
                              MountState state) override;
  Task<Result<>> unmount(MountRecord record, bool is_last) override;
  void set_abandoned(bool abandoned) override {
    is_abandoned_ = abandoned;
    abandonment_changed_.notify();
  }
  void doubt() override { is_staged_ = false; }
  std::string activity() const override {
    return pending_call_.empty() ? "the API server or the host's disk" : pending_call_;
  }
  Task<Result<Usage>> usage(const MountRecord& record) const override {
    return ask_for_usage(context_.loop, find_driver(record).value_or(nullptr),
                         get_volume_stats(paths_of(record)));
  }

 private:
  Result<DriverPointer> find_driver(const MountRecord& record) const;
  VolumeArguments arguments_for(const MountRecord& record, const MountRequest& request,
                                const Driver& driver) const;
  Task<> wait_until_abandoned();
  template <class T>
  Task<Result<T>> from_api(Task<Result<T>> asking);
  Task<Result<>> ask(const Driver& driver, Request request);
  Task<Result<>> set_up_at(const Driver& driver, Request request, std::string path);
  Task<Result<>> undo_at(const MountRecord& record, Request request, std::string path, int parents);
  Task<Result<>> stage(const Driver& driver, const MountRecord& record,
                       const MountRequest& request);
  Task<Result<MountState>> publish(const Driver& driver, const MountRecord& record,
                                   const MountRequest& request);
  Task<> expand(const Driver& driver, const MountRecord& record, const MountRequest& request);
  Task<Result<>> expand_for(Json claim, Expansion expansion, const Driver& driver,
                            const MountRecord& record, const MountRequest& request);

  const MountContext& context_;
  const KubeletDir& directory_;
  const std::optional<Registry>& registry_;
  std::optional<ApiObjects> objects_;  // Without an API server a volume is only ever unmounted.
  StringMap publish_context_;
  bool is_staged_ = false;  // Surely, and by this executor.
  // The paths at which the driver surely has nothing. A driver that has refused to set a volume up
  // may refuse to undo that as well.
  std::set<std::string> unused_paths_;
  Bytes known_size_;
  std::string pending_call_;
  bool is_abandoned_ = false;
  Wakeup abandonment_changed_;
};

Result<DriverPointer> CsiMounter::find_driver(const MountRecord& record) const {
  if (registry_) {
    const auto found = registry_->drivers().find(record.driver);
    if (found != registry_->drivers().end()) return found->second;
  }
  return waiting_for(fmt::format(
      "its driver: driver name {} not found in the list of registered CSI drivers", record.driver));
}

VolumeArguments CsiMounter::arguments_for(const MountRecord& record, const MountRequest& request,
                                          const Driver& driver) const {
  VolumeArguments arguments = paths_of(record);
  arguments.capability = capability_of(request.volume, *request.pod, driver.capabilities);
  arguments.read_only = request.read_only;
  arguments.publish_context = publish_context_;
  arguments.volume_context = source_of(request).attributes;
  return arguments;
}

Task<> CsiMounter::wait_until_abandoned() {
  while (!is_abandoned_) co_await abandonment_changed_.wait();
}

// An unmount needs no API server, so it must not wait behind a step that does.
template <class T>
Task<Result<T>> CsiMounter::from_api(Task<Result<T>> asking) {
  if (is_abandoned_) co_return fail("the pod has ended");
  auto waiting = unless(context_.loop, wait_until_abandoned(), std::move(asking));
  std::optional<Result<T>> answer = co_await waiting;
  if (answer) co_return std::move(*answer);
  co_return fail("the pod has ended");
}

Task<Result<>> CsiMounter::ask(const Driver& driver, Request request) {
  const std::string name = base_name(request.method);
  pending_call_ = fmt::format("the driver {} to answer {}", driver.name, name);
  const auto answer = co_await call(context_.loop, driver.socket, std::move(request));
  pending_call_.clear();
  if (!answer) co_return fail(answer.error(), "{} of {}", name, driver.name);
  co_return Result<>();
}

Task<Result<>> CsiMounter::plan(MountRecord& record, bool is_first) {
  const Result<DriverPointer> driver = find_driver(record);
  if (!driver) co_return fail(driver.error());
  const Result<DriverSettings> settings = co_await from_api(objects_->settings(record.driver));
  if (!settings) co_return fail(settings.error());
  if (!(record.is_inline ? settings->serves_inline : settings->serves_claims)) {
    co_return fail("the CSIDriver \"{}\" must exist, and have \"{}\" in its volumeLifecycleModes",
                   record.driver, record.is_inline ? "Ephemeral" : "Persistent");
  }
  record.is_attached = !record.is_inline && settings->attach_required;
  record.is_staged = !record.is_inline && (*driver)->capabilities.stages;
  unused_paths_.insert(record.target_path());
  if (is_first) unused_paths_.insert(record.staging_path());
  co_return Result<>();
}

// The controller takes a volume off the Node's attached ones before it detaches it, and detaches
// none that is in use. So one that is seen attached after it was reported in use stays attached.
Task<Result<>> CsiMounter::check_ready(MountRecord record) {
  if (const auto driver = find_driver(record); !driver) co_return fail(driver.error());
  if (!record.is_attached) co_return Result<>();
  const NodeReporter& reporter = context_.api->reporter;
  const auto node = reporter.node();
  if (!node || !reporter.has_reported_in_use(record.volume_id())) {
    co_return waiting_for("the Node to list the volume as in use");
  }
  Result<std::optional<StringMap>> attached;
  if (node->volumes_attached.contains(record.volume_id())) {
    attached =
        co_await from_api(objects_->attachment(record.driver, record.handle, node->meta.name));
  }
  if (!attached) co_return fail(attached.error());
  if (!*attached) co_return waiting_for("the volume to be attached to this node");
  publish_context_ = std::move(**attached);
  co_return Result<>();
}

Task<Result<>> CsiMounter::set_up_at(const Driver& driver, Request request, std::string path) {
  const Result<> done = co_await ask(driver, std::move(request));
  if (done || leaves_outcome_open(done.error())) unused_paths_.erase(path);
  co_return done;
}

Task<Result<>> CsiMounter::stage(const Driver& driver, const MountRecord& record,
                                 const MountRequest& request) {
  VolumeArguments arguments = arguments_for(record, request, driver);
  auto secrets =
      co_await from_api(objects_->secret(source_of(request).stage_secret, record.pod_namespace));
  if (!secrets) co_return fail(secrets.error());
  arguments.secrets = std::move(*secrets);
  auto making = context_.on_host(
      std::bind_front(make_target_directory, directory_.on_host(arguments.staging_path)));
  const Result<> made = co_await making;
  if (!made) co_return made;
  co_return co_await set_up_at(driver, stage_volume(arguments), arguments.staging_path);
}

Task<Result<MountState>> CsiMounter::publish(const Driver& driver, const MountRecord& record,
                                             const MountRequest& request) {
  const Result<DriverSettings> settings = co_await from_api(objects_->settings(record.driver));
  if (!settings) co_return fail(settings.error());
  VolumeArguments arguments = arguments_for(record, request, driver);
  auto secrets =
      co_await from_api(objects_->secret(source_of(request).publish_secret, record.pod_namespace));
  if (!secrets) co_return fail(secrets.error());
  arguments.secrets = std::move(*secrets);
  if (settings->wants_pod_info) {
    // It wins over the attributes, in which a pod's author could pose as another pod.
    StringMap context = pod_info(*request.pod, record.is_inline);
    context.merge(arguments.volume_context);
    arguments.volume_context = std::move(context);
  }
  const auto tokens = co_await from_api(objects_->add_tokens(request.pod, *settings, arguments));
  if (!tokens) co_return fail(tokens.error());
  Request call = publish_volume(arguments);
  call.secrets.insert(call.secrets.end(), tokens->begin(), tokens->end());

  // The driver makes the target itself.
  const std::string path = path_of(record);
  auto making = context_.on_host(std::bind_front(make_target_directory, parent_path(path)));
  Result<> done = co_await making;
  if (done) done = co_await set_up_at(driver, std::move(call), arguments.target_path);
  if (!done) co_return fail(done.error());
  auto examining = context_.on_host<MountState>(std::bind_front(examine_published, path, record));
  Result<MountState> state = co_await examining;
  if (!state) co_return state;
  state->takes_fs_group = node_applies_fs_group(request.volume, *settings, driver.capabilities);
  state->is_republished = settings->requires_republish;
  co_return state;
}

Task<Result<MountState>> CsiMounter::mount(MountRecord record, MountRequestPointer request) {
  const Result<DriverPointer> driver = find_driver(record);
  if (!driver) co_return fail(driver.error());
  if (record.is_staged && !is_staged_) {
    const Result<> staged = co_await stage(**driver, record, *request);
    if (!staged) co_return fail(staged.error());
    is_staged_ = true;
  }
  const Result<MountState> state = co_await publish(**driver, record, *request);
  // A driver that has restarted may have lost what it had staged.
  if (!state) doubt();
  if (state) co_await expand(**driver, record, *request);
  co_return state;
}

// A volume stays mounted whatever fails here, since its pod is using it.
Task<Result<bool>> CsiMounter::maintain(MountRecord record, MountRequestPointer request,
                                        MountState state) {
  const Result<DriverPointer> driver = find_driver(record);
  if (!driver) co_return fail(driver.error());
  co_await expand(**driver, record, *request);
  if (!state.is_republished) co_return (*driver)->capabilities.expands && !record.is_inline;
  const Result<> ready = co_await check_ready(record);
  if (!ready) co_return fail(ready.error());
  const Result<MountState> published = co_await publish(**driver, record, *request);
  co_return published.map([](MountState) { return true; });
}

Task<> CsiMounter::expand(const Driver& driver, const MountRecord& record,
                          const MountRequest& request) {
  if (!driver.capabilities.expands || record.is_inline || request.read_only) co_return;
  const auto claim = co_await from_api(context_.api->inputs.reader().get(
      "persistentvolumeclaims", record.pod_namespace, request.claim));
  if (!claim || (*claim)["spec"]["volumeName"].text() != record.name) co_return;
  const Expansion expansion = expansion_of(*claim, std::max(known_size_, request.volume.size));
  if (expansion == Expansion::kNone) co_return;
  const Result<> expanded = co_await expand_for(*claim, expansion, driver, record, request);
  if (expanded) {
    record_pod_event(
        context_.api, record.pod_reference(), "FileSystemResizeSuccessful",
        fmt::format("MountVolume.NodeExpandVolume succeeded for volume \"{}\"", record.name));
  } else if (!is_abandoned_ && !expanded.error().is(kube::Reason::kConflict)) {
    record_pod_warning(context_.api, record.pod_reference(), "VolumeResizeFailed",
                       fmt::format("MountVolume.NodeExpandVolume failed for volume \"{}\" : {}",
                                   record.name, expanded.error().message));
  }
}

Task<Result<>> CsiMounter::expand_for(Json claim, Expansion expansion, const Driver& driver,
                                      const MountRecord& record, const MountRequest& request) {
  kube::Client& client = context_.api->client;
  const auto volume =
      co_await from_api(context_.api->inputs.reader().get("persistentvolumes", "", record.name));
  if (!volume) co_return fail(volume.error());
  const Bytes size = kube::decode_persistent_volume(*volume).size;
  auto secrets =
      co_await from_api(objects_->secret(source_of(request).expand_secret, record.pod_namespace));
  if (!secrets) co_return fail(secrets.error());
  VolumeArguments arguments = arguments_for(record, request, driver);
  arguments.secrets = std::move(*secrets);

  const std::string status_path =
      kube::object_path("api/v1", "persistentvolumeclaims", record.pod_namespace, request.claim) +
      "/status";
  if (const Json begun = expansion_begun(claim)) {
    auto changed = co_await from_api(client.patch(status_path, kube::PatchType::kMerge, begun));
    if (!changed) co_return fail(changed.error());
    claim = std::move(*changed);
  }
  const Result<> expanded = co_await ask(driver, expand_volume(arguments, size));
  if (expanded) known_size_ = size;
  const bool is_verdict =
      expanded || (expanded.error().as<grpc::Code>() && !leaves_outcome_open(expanded.error()));
  if (expansion != Expansion::kPending || !is_verdict) co_return expanded;
  const Json verdict = expanded
                           ? expansion_finished(claim, size)
                           : expansion_failed(claim, expanded.error(), context_.loop.wall_time());
  const auto written =
      co_await from_api(client.patch(status_path, kube::PatchType::kMerge, verdict));
  if (!expanded || written) co_return expanded;
  co_return fail(written.error());
}

// The driver's word is never enough: the step is done only if the host has nothing mounted there.
Task<Result<>> CsiMounter::undo_at(const MountRecord& record, Request request, std::string path,
                                   int parents) {
  const Result<DriverPointer> driver = find_driver(record);
  Result<> undone = driver.map([](const DriverPointer&) {});
  if (driver) undone = co_await ask(**driver, std::move(request));
  // The first try may have deleted an inline volume, and its answer have been lost.
  if (!undone && !undone.error().is(grpc::kNotFound) && !unused_paths_.contains(path))
    co_return undone;
  auto removing =
      context_.on_host(std::bind_front(remove_target, directory_.on_host(path), parents));
  const Result<> removed = co_await removing;
  if (removed) unused_paths_.insert(path);
  if (removed || !undone) co_return removed ? removed : undone;
  co_return fail(removed.error(), "the driver {} says that it is done", record.driver);
}

Task<Result<>> CsiMounter::unmount(MountRecord record, bool is_last) {
  if (directory_.root().empty()) co_return fail("the directory of the CSI drivers cannot be used");
  if (objects_) objects_->forget_tokens(record.pod);
  const VolumeArguments paths = paths_of(record);
  const int folders_of_pod = record.is_block ? 1 : 4;  // Above the mount point.
  Result<> done =
      co_await undo_at(record, unpublish_volume(paths), paths.target_path, folders_of_pod);
  if (done && is_last && record.is_staged) {
    is_staged_ = false;
    done = co_await undo_at(record, unstage_volume(paths), paths.staging_path, 1);
  }
  if (done) unused_paths_.erase(paths.target_path);
  co_return done;
}

}  // namespace

std::unique_ptr<Mounter> make_mounter(const MountContext& context, const KubeletDir& directory,
                                      const std::optional<Registry>& registry) {
  return std::make_unique<CsiMounter>(context, directory, registry);
}

}  // namespace minion::executor::csi
