#include "executor/volumes/manager/mount_record.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/encoding.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "common/kube/names.h"
#include "executor/pods/config/checkpoint.h"
#include "executor/volumes/csi/kubelet_dir.h"

namespace minion::executor {
namespace {

constexpr int kMountRecordVersion = 1;

// The name of a PersistentVolume alone may be nearly as long as a file's can be.
std::string mount_record_path(const std::string& storage_dir, const MountRecord& record) {
  return fmt::format("{}/mounts/{}.{:.16}.json", storage_dir, record.pod, sha256_hex(record.name));
}

std::string mount_state_path(const Instance& instance, const MountRecord& record) {
  return fmt::format("{}/{}/mounted/{:.16}.json", instance.memory_dir(), record.pod,
                     sha256_hex(record.name));
}

Result<> flush_to_disk(const std::string& path) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return fail(file.error());
  if (::fsync(file->get()) != 0) return fail_errno("cannot write {} to disk", path);
  return {};
}

Result<MountRecord> decode_mount_record(const Json& json) {
  MountRecord record{.pod_namespace = json["podNamespace"].string(),
                     .pod_name = json["podName"].string(),
                     .pod = kube::Uid(json["podUID"].string()),
                     .name = json["name"].string(),
                     .driver = json["driver"].string(),
                     .handle = json["handle"].string(),
                     .is_inline = json["inline"].boolean(),
                     .is_block = json["block"].boolean(),
                     .is_attached = json["attached"].boolean(),
                     .is_staged = json["staged"].boolean()};
  if (json["version"].integer() != kMountRecordVersion) return fail("its version is unknown");
  if (!kube::is_label(record.pod.str()) || !kube::is_subdomain(record.name)) {
    return fail("it names no pod or no volume");
  }
  return record;
}

}  // namespace

std::string storage_dir_of(const Instance& instance) {
  return fmt::format("{}/storage/{:.12}", instance.host_dir, sha256_hex(instance.disk_dir()));
}

std::string MountRecord::volume_id() const {
  return is_nfs() ? fmt::format("kubernetes.io/nfs/{}-{}", pod, name)
                  : fmt::format("kubernetes.io/csi/{}^{}", driver, handle);
}

std::string MountRecord::target_path() const {
  if (!is_block) {
    return fmt::format("{}/pods/{}/volumes/kubernetes.io~csi/{}/mount", csi::kKubeletDir, pod,
                       name);
  }
  return fmt::format("{}/plugins/kubernetes.io/csi/volumeDevices/publish/{}/{}", csi::kKubeletDir,
                     name, pod);
}

std::string MountRecord::staging_path() const {
  if (!is_staged) return "";
  return fmt::format("{}/plugins/kubernetes.io/csi/{}/{}/globalmount", csi::kKubeletDir, driver,
                     sha256_hex(handle));
}

Result<> write_mount_record(const std::string& storage_dir, const MountRecord& record) {
  const Json json = Json::object({{"version", kMountRecordVersion},
                                  {"podNamespace", record.pod_namespace},
                                  {"podName", record.pod_name},
                                  {"podUID", record.pod.str()},
                                  {"name", record.name},
                                  {"driver", record.driver},
                                  {"handle", record.handle},
                                  {"inline", record.is_inline},
                                  {"block", record.is_block},
                                  {"attached", record.is_attached},
                                  {"staged", record.is_staged}});
  const std::string path = mount_record_path(storage_dir, record);
  return make_directories(storage_dir, 0700)
      .and_then([&] { return make_directories(parent_path(path), 0700); })
      .and_then([&] { return replace_file(path, json.dump() + "\n"); })
      .and_then([&] { return flush_to_disk(path); })
      .and_then([&] { return flush_to_disk(parent_path(path)); });
}

Result<> remove_mount_record(const std::string& storage_dir, const MountRecord& record) {
  return remove_tree(mount_record_path(storage_dir, record));
}

std::vector<MountRecord> read_mount_records(const std::string& storage_dir) {
  const std::string folder = storage_dir + "/mounts";
  std::vector<MountRecord> records;
  for (const std::string& name : list_directory(folder).value_or(std::vector<std::string>())) {
    if (!name.ends_with(".json")) continue;
    const std::string path = folder + "/" + name;
    auto record = read_file(path).and_then(Json::parse).and_then(decode_mount_record);
    if (record) {
      records.push_back(std::move(*record));
    } else {
      log::error("cannot read {}: {}; unless its pod still runs, its volume stays mounted", path,
                 record.error().message);
    }
  }
  return records;
}

void save_mount_state(const Instance& instance, const MountRecord& record, MountState state) {
  const Json json = Json::object({{"mountPoint", state.is_mount_point},
                                  {"fsGroup", state.takes_fs_group},
                                  {"seLinux", state.takes_selinux_label},
                                  {"republish", state.is_republished}});
  const std::string path = mount_state_path(instance, record);
  const auto saved = make_directories(parent_path(parent_path(path)), 0700).and_then([&] {
    return write_checkpoint(path, encode_checkpoint(json));
  });
  if (!saved) log::warning("{}", saved.error().message);
}

std::optional<MountState> load_mount_state(const Instance& instance, const MountRecord& record) {
  const std::optional<Json> json = read_checkpoint(mount_state_path(instance, record));
  if (!json) return std::nullopt;
  return MountState{(*json)["mountPoint"].boolean(), (*json)["fsGroup"].boolean(),
                    (*json)["seLinux"].boolean(), (*json)["republish"].boolean()};
}

void remove_mount_state(const Instance& instance, const MountRecord& record) {
  remove_checkpoint(mount_state_path(instance, record));
}

}  // namespace minion::executor
