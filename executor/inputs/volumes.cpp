#include "executor/inputs/volumes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/base/background.h"
#include "common/base/files.h"
#include "executor/inputs/message_file.h"

namespace minion::executor {
namespace {

// What contract::kPodOverhead leaves after the infra container.
constexpr Bytes kMostSecretBytes = mebibytes(3);
constexpr Bytes kLargestVolume = mebibytes(8);

bool may_be_secret(const kube::ProjectedVolume& volume) {
  return std::any_of(volume.parts.begin(), volume.parts.end(), [](const auto& part) {
    const auto* files = std::get_if<kube::ConfigFiles>(&part);
    return std::holds_alternative<kube::TokenFile>(part) ||
           (files != nullptr && files->object.kind == kube::ConfigRef::Kind::kSecret);
  });
}

bool is_mounted(const kube::PodSpec& pod, const kube::Volume& volume) {
  for (const kube::Container& container : pod.containers) {
    for (const kube::VolumeMount& mount : container.mounts) {
      if (mount.name == volume.name) return true;
    }
  }
  return false;
}

Bytes size_of(const FileSet& files) {
  Bytes total;
  for (const auto& entry : files) total += Bytes(std::ssize(entry.second.bytes));
  return total;
}

Result<> prepare_host_path(const kube::HostPathVolume& volume) {
  const std::string& type = volume.type;
  if (!path_exists(volume.path)) {
    if (type.empty() || type == "DirectoryOrCreate") return make_directories(volume.path);
    if (type == "FileOrCreate") {
      const auto file = open_file(volume.path, O_WRONLY | O_CREAT, 0644);
      if (!file) return fail(file.error());
    }
  }
  if (type.empty()) return {};
  const mode_t wanted = type.starts_with("Directory") ? S_IFDIR
                        : type.starts_with("File")    ? S_IFREG
                        : type == "Socket"            ? S_IFSOCK
                        : type == "CharDevice"        ? S_IFCHR
                                                      : S_IFBLK;
  struct stat info {};
  if (::stat(volume.path.c_str(), &info) == 0 && (info.st_mode & S_IFMT) == wanted) return {};
  return fail("hostPath type check failed: {} is not of type {}", volume.path, type);
}

Result<> add_config_files(const kube::ConfigFiles& part, const ConfigData& data, int mode,
                          FileSet& files) {
  const auto object = find_config(data, part.object);
  if (!object) return fail(object.error());
  if (*object == nullptr) return {};
  if (part.items.empty()) {
    for (const auto& [key, bytes] : **object) files[key] = {bytes, mode};
  }
  for (const kube::ConfigFiles::Item& item : part.items) {
    if (const auto found = (*object)->find(item.key); found != (*object)->end()) {
      files[item.path] = {found->second, item.mode.value_or(mode)};
    } else if (!part.object.optional) {
      return fail("{} \"{}\" has no key {}", kind_name(part.object), part.object.name, item.key);
    }
    if (size_of(files) > kLargestVolume) return fail("it is larger than {}", kLargestVolume);
  }
  return {};
}

Result<> add_downward_file(const kube::DownwardFile& part, const PodContext& context, int mode,
                           FileSet& files) {
  const auto* field = std::get_if<kube::FieldRef>(&part.value);
  const auto text = field != nullptr
                        ? resolve(context, *field)
                        : resolve(context, std::get<kube::ResourceRef>(part.value), "");
  if (!text) return fail(text.error());
  files[part.path] = {*text, part.mode.value_or(mode)};
  return {};
}

// A resolver on the host's loopback, such as systemd's, cannot be reached from a pod's network.
kube::DnsConfig node_resolver(const std::string& path, bool host_network) {
  const kube::DnsConfig config = parse_resolv_conf(read_file(path).value_or(""));
  const bool local = std::all_of(config.nameservers.begin(), config.nameservers.end(),
                                 [](const std::string& ip) { return ip.starts_with("127."); });
  const auto upstream = read_file("/run/systemd/resolve/resolv.conf");
  return local && !host_network && upstream ? parse_resolv_conf(*upstream) : config;
}

}  // namespace

PodVolumes::PodVolumes(Loop& loop, const Instance& instance, const kube::Uid& pod, ApiInputs* api)
    : loop_(loop),
      disk_dir_(instance.disk_dir() + "/" + pod.str()),
      memory_dir_(instance.memory_dir() + "/" + pod.str()),
      bounded_(instance.under_mesos()),
      api_(api) {}

std::string PodVolumes::path_of(const kube::Volume& volume) const {
  if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) return host->path;
  const auto* projected = std::get_if<kube::ProjectedVolume>(&volume.source);
  const bool secret = projected != nullptr && may_be_secret(*projected);
  return (secret ? memory_dir_ : disk_dir_) + "/volumes/" + volume.name;
}

Task<Result<>> PodVolumes::provide(PodContext context, bool all) {
  if (auto made = make_directories(disk_dir_, 0700); !made) co_return made;
  Bytes secret_bytes;
  for (const kube::Volume& volume : context.pod->spec.volumes) {
    const bool wanted = all || std::holds_alternative<kube::ProjectedVolume>(volume.source);
    if (!wanted || !is_mounted(context.pod->spec, volume)) continue;
    Result<> done;
    if (const auto* host = std::get_if<kube::HostPathVolume>(&volume.source)) {
      done = prepare_host_path(*host);
    } else if (const auto* projected = std::get_if<kube::ProjectedVolume>(&volume.source)) {
      const Result<FileSet> files = co_await project(context, volume);
      if (!files) done = fail(files.error());
      if (done && may_be_secret(*projected)) {
        secret_bytes += size_of(*files);
        done = bounded_ && secret_bytes > kMostSecretBytes
                   ? fail("the pod's secret files add up to more than {}", kMostSecretBytes)
                   : make_directories(memory_dir_, 0700);
      }
      if (done) done = write_atomic_dir(path_of(volume), *files);
    } else {
      done = make_directories(path_of(volume), 0777);
    }
    if (!done) {
      co_return fail(done.error(), "MountVolume.SetUp failed for volume \"{}\"", volume.name);
    }
  }
  co_return Result<>();
}

Task<Result<FileSet>> PodVolumes::project(PodContext context, kube::Volume volume) {
  const auto& projected = std::get<kube::ProjectedVolume>(volume.source);
  FileSet files;
  for (const auto& part : projected.parts) {
    Result<> done;
    if (const auto* downward = std::get_if<kube::DownwardFile>(&part)) {
      done = add_downward_file(*downward, context, projected.default_mode, files);
    } else if (api_ == nullptr) {
      done = fail("it needs an API server, and this node has no --kubeconfig");
    } else if (const auto* config = std::get_if<kube::ConfigFiles>(&part)) {
      const std::vector<kube::ConfigRef> refs(1, config->object);
      const auto data = co_await api_->fetch(context.pod->meta.ns, refs);
      done = data ? add_config_files(*config, *data, projected.default_mode, files)
                  : fail(data.error());
    } else {
      const auto& file = std::get<kube::TokenFile>(part);
      const std::string key = volume.name + "/" + file.path;
      if (tokens_[key].renew_at <= WallClock::now()) {
        const auto token = co_await api_->request_token(context.pod, file);
        if (!token) co_return fail(token.error());
        tokens_[key] = *token;
      }
      files[file.path] = {tokens_[key].text, projected.default_mode};
    }
    if (!done) co_return fail(done.error());
    if (size_of(files) > kLargestVolume) co_return fail("it is larger than {}", kLargestVolume);
  }
  co_return files;
}

Result<> PodVolumes::write_name_files(const PodContext& context, const ClusterDns& cluster,
                                      const std::string& node_resolv_conf) {
  const kube::Pod& pod = *context.pod;
  const std::string node_hosts = pod.spec.host_network ? read_file("/etc/hosts").value_or("") : "";
  const kube::DnsConfig node = node_resolver(node_resolv_conf, pod.spec.host_network);
  return replace_file(disk_dir_ + "/hosts", hosts_file(pod, context.pod_ip, cluster, node_hosts),
                      0644)
      .and_then([&] {
        return replace_file(disk_dir_ + "/resolv.conf", resolv_conf(pod, cluster, node), 0644);
      });
}

Result<std::vector<Mount>> PodVolumes::mounts(const kube::Pod& pod,
                                              const kube::Container& container, int attempt) const {
  std::vector<Mount> mounts;
  for (const kube::VolumeMount& mount : container.mounts) {
    const auto volume = std::find_if(pod.spec.volumes.begin(), pod.spec.volumes.end(),
                                     [&](const auto& other) { return other.name == mount.name; });
    if (volume == pod.spec.volumes.end()) return fail("there is no volume \"{}\"", mount.name);
    // A container that could write to a projected volume could plant links for us to follow.
    const bool projected = std::holds_alternative<kube::ProjectedVolume>(volume->source);
    mounts.push_back(
        {path_of(*volume), absolute_path(mount.mount_path, "/"), mount.read_only || projected});
  }
  for (const std::string name : {"hosts", "resolv.conf"}) {
    const std::string target = "/etc/" + name;
    if (std::none_of(mounts.begin(), mounts.end(),
                     [&](const Mount& mount) { return mount.container_path == target; })) {
      mounts.push_back({disk_dir_ + "/" + name, target, container.security.read_only_root});
    }
  }
  const auto message = make_message_file(disk_dir_, container.name, attempt);
  if (!message) return fail(message.error());
  mounts.push_back({*message, absolute_path(container.termination_message_path, "/")});
  return mounts;
}

std::string PodVolumes::termination_message(std::string_view container, int attempt) const {
  return read_message_file(disk_dir_, container, attempt);
}

Task<Result<>> PodVolumes::tear_down() {
  tokens_.clear();
  // An emptyDir can hold millions of files.
  return in_background(loop_, [memory = memory_dir_, disk = disk_dir_] {
    return remove_tree(memory).and_then([&] { return remove_tree(disk); });
  });
}

std::vector<kube::Uid> pods_with_files(const Instance& instance) {
  std::vector<kube::Uid> pods;
  for (const std::string& directory : {instance.disk_dir(), instance.memory_dir()}) {
    for (const std::string& name : list_directory(directory).value_or(std::vector<std::string>())) {
      // Anything else there is not a pod's, and so not ours to remove.
      if (name.size() >= 32 && name.find_first_not_of("0123456789abcdef-") == std::string::npos) {
        pods.emplace_back(name);
      }
    }
  }
  return pods;
}

}  // namespace minion::executor
