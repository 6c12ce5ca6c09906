#include "executor/volumes/projection.h"

#include <algorithm>

namespace minion::executor {
namespace {

constexpr Bytes kLargestVolume = mebibytes(8);

Bytes size_of_file(std::string_view path, const FileContents& file) {
  constexpr std::int64_t kPage = 4096;
  constexpr std::int64_t kBytesPerName = 2048;  // An inode, and that of the link to it.
  const std::int64_t pages = (std::ssize(file.bytes) + kPage - 1) / kPage;
  const std::int64_t names = std::count(path.begin(), path.end(), '/') + 1;
  return Bytes(pages * kPage + names * kBytesPerName);
}

// A volume's files so far. Its parts may come in any order: a path goes to the last in the spec.
class VolumeDraft {
 public:
  Result<> add(std::size_t part, const std::string& path, FileContents file) {
    const auto [owner, is_new] = parts_.try_emplace(path, part);
    if (owner->second > part) return {};
    owner->second = part;
    if (!is_new) size_ -= size_of_file(path, files_[path]);
    size_ += size_of_file(path, file);
    files_[path] = std::move(file);
    if (size_ > kLargestVolume) return fail("it is larger than {}", kLargestVolume);
    return {};
  }

  FileSet take() { return std::move(files_); }

 private:
  FileSet files_;
  std::map<std::string, std::size_t> parts_;  // Where each of the files is from.
  Bytes size_;
};

Result<> add_config_files(const kube::ProjectedVolume& volume, std::size_t index,
                          const ConfigData& data, VolumeDraft& draft) {
  const auto& part = std::get<kube::ConfigFiles>(volume.parts[index]);
  const int mode = volume.default_mode;
  const auto object = find_config(data, part.object);
  if (!object) return fail(object.error());
  if (*object == nullptr) return {};
  if (part.items.empty()) {
    for (const auto& [key, bytes] : **object) {
      if (auto added = draft.add(index, key, {bytes, mode}); !added) return added;
    }
  }
  for (const kube::ConfigFiles::Item& item : part.items) {
    if (const auto found = (*object)->find(item.key); found != (*object)->end()) {
      auto added = draft.add(index, item.path, {found->second, item.mode.value_or(mode)});
      if (!added) return added;
    } else if (!part.object.optional) {
      const bool is_secret = part.object.kind == kube::ConfigRef::Kind::kSecret;
      return fail(
          "{} key: {}",
          is_secret ? "references non-existent secret" : "configmap references non-existent config",
          item.key);
    }
  }
  return {};
}

// The indices of the parts that show each object.
std::map<ConfigData::key_type, std::vector<std::size_t>> parts_by_object(
    const kube::ProjectedVolume& volume) {
  std::map<ConfigData::key_type, std::vector<std::size_t>> parts;
  for (std::size_t index = 0; index < volume.parts.size(); ++index) {
    if (const auto* config = std::get_if<kube::ConfigFiles>(&volume.parts[index])) {
      parts[{config->object.kind, config->object.name}].push_back(index);
    }
  }
  return parts;
}

// Each object is read once, and only one is in memory at a time.
Task<Result<>> add_objects(ApiInputs& api, const std::string& ns,
                           const kube::ProjectedVolume& volume, VolumeDraft& draft) {
  const auto objects = parts_by_object(volume);
  for (const auto& object : objects) {
    const std::vector<std::size_t>& indices = object.second;
    const std::vector<kube::ConfigRef> refs(
        1, std::get<kube::ConfigFiles>(volume.parts[indices.front()]).object);
    const auto data = co_await api.fetch(ns, refs);
    if (!data) co_return fail(data.error());
    for (const std::size_t index : indices) {
      if (auto added = add_config_files(volume, index, *data, draft); !added) co_return added;
      co_await sleep(api.config().loop(), 0s);
    }
  }
  co_return Result<>();
}

Result<FileContents> downward_contents(const kube::DownwardFile& part, const PodContext& context,
                                       int mode) {
  const auto* field = std::get_if<kube::FieldRef>(&part.value);
  const auto text = field != nullptr
                        ? resolve(context, *field)
                        : resolve(context, std::get<kube::ResourceRef>(part.value), "");
  if (!text) return fail(text.error());
  return FileContents{*text, part.mode.value_or(mode)};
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
  Bytes total;
  for (const auto& [path, file] : files) total += size_of_file(path, file);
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
  VolumeDraft draft;
  if (api_ != nullptr) {
    const auto added = co_await add_objects(*api_, context.pod->meta.ns, projected, draft);
    if (!added) co_return fail(added.error());
  }
  for (std::size_t index = 0; index < projected.parts.size(); ++index) {
    const auto& part = projected.parts[index];
    Result<> done;
    if (const auto* downward = std::get_if<kube::DownwardFile>(&part)) {
      auto file = downward_contents(*downward, context, projected.default_mode);
      done = file ? draft.add(index, downward->path, std::move(*file)) : fail(file.error());
    } else if (api_ == nullptr) {
      done = fail("it needs an API server, and this node has no --kubeconfig");
    } else if (std::holds_alternative<kube::TokenFile>(part)) {
      const auto& file = std::get<kube::TokenFile>(part);
      const std::string key = volume.name + "/" + file.path;
      if (tokens_[key].renew_at <= api_->loop().wall_time()) {
        const auto token = co_await api_->request_token(context.pod, file);
        if (!token) co_return fail(token.error());
        tokens_[key] = *token;
      }
      done =
          draft.add(index, file.path,
                    token_contents(context.pod->spec, tokens_[key].text, projected.default_mode));
    }
    if (!done) co_return fail(done.error());
  }
  co_return draft.take();
}

}  // namespace minion::executor
