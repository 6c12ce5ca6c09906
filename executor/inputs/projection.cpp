#include "executor/inputs/projection.h"

#include <algorithm>

namespace minion::executor {
namespace {

constexpr Bytes kLargestVolume = mebibytes(8);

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
      const bool is_secret = part.object.kind == kube::ConfigRef::Kind::kSecret;
      return fail(
          "{} key: {}",
          is_secret ? "references non-existent secret" : "configmap references non-existent config",
          item.key);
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

std::optional<std::int64_t> common_user(const kube::PodSpec& pod) {
  std::optional<std::int64_t> user;
  for (const kube::Container& container : pod.containers) {
    const auto own = container.security.run_as_user;
    if (!own || (user && user != own)) return std::nullopt;
    user = own;
  }
  return user;
}

}  // namespace

bool may_be_secret(const kube::ProjectedVolume& volume) {
  return std::any_of(volume.parts.begin(), volume.parts.end(), [](const auto& part) {
    const auto* files = std::get_if<kube::ConfigFiles>(&part);
    return std::holds_alternative<kube::TokenFile>(part) ||
           (files != nullptr && files->object.kind == kube::ConfigRef::Kind::kSecret);
  });
}

Bytes size_of(const FileSet& files) {
  constexpr std::int64_t kPage = 4096;
  constexpr std::int64_t kBytesPerName = 2048;  // An inode, and that of the link to it.
  Bytes total;
  for (const auto& [path, file] : files) {
    const std::int64_t pages = (std::ssize(file.bytes) + kPage - 1) / kPage;
    const std::int64_t names = std::count(path.begin(), path.end(), '/') + 1;
    total += Bytes(pages * kPage + names * kBytesPerName);
  }
  return total;
}

FileContents token_contents(const kube::PodSpec& pod, std::string token, int default_mode) {
  const auto user = common_user(pod);
  return {std::move(token), user || pod.security.fs_group ? 0600 : default_mode, user};
}

WallTime Projector::next_renewal() const {
  WallTime first = WallTime::max();
  for (const auto& entry : tokens_) first = std::min(first, entry.second.renew_at);
  return first;
}

Task<Result<FileSet>> Projector::project(PodContext context, kube::Volume volume) {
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
      files[file.path] =
          token_contents(context.pod->spec, tokens_[key].text, projected.default_mode);
    }
    if (!done) co_return fail(done.error());
    if (size_of(files) > kLargestVolume) co_return fail("it is larger than {}", kLargestVolume);
  }
  co_return files;
}

}  // namespace minion::executor
