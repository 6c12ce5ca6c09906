#include "executor/runtime/docker/image_groups.h"

#include <archive.h>
#include <archive_entry.h>

#include "common/base/encoding.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "executor/runtime/docker/translate.h"

namespace minion::executor::docker {
namespace {

// A tenant chooses the image, and all pods share the executor's memory, so these are bounded.
constexpr Bytes kLargestAccountFile = mebibytes(1);
constexpr std::size_t kMostImageGroups = 1024;
constexpr std::size_t kMostGroupLookups = 256;

// Cuts off what precedes the next separator, and the separator.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view front = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), front.size() + 1));
  return front;
}

// "NAME:PASSWORD:ID:REST", in either file.
struct AccountLine {
  explicit AccountLine(std::string_view line) : rest(trim(line)) {
    name = take_until(rest, ':');
    take_until(rest, ':');
    if (!name.starts_with('#')) id = parse_integer(take_until(rest, ':'));
  }

  std::string_view name;
  std::optional<std::int64_t> id;
  std::string_view rest;
};

std::string_view name_of_user(std::string_view user, std::string_view passwd) {
  const auto number = parse_integer(user);
  if (!number) return user;
  while (!passwd.empty()) {
    if (const AccountLine line(take_until(passwd, '\n')); line.id == number) return line.name;
  }
  return "";
}

Result<std::string> first_file_in(const std::string& tar) {
  const std::unique_ptr<archive, int (*)(archive*)> reader(archive_read_new(), archive_read_free);
  archive_entry* entry = nullptr;
  std::string text(tar.size(), '\0');
  la_ssize_t size = -1;
  if (archive_read_support_format_tar(reader.get()) == ARCHIVE_OK &&
      archive_read_open_memory(reader.get(), tar.data(), tar.size()) == ARCHIVE_OK &&
      archive_read_next_header(reader.get(), &entry) >= ARCHIVE_WARN && entry != nullptr) {
    size = archive_read_data(reader.get(), text.data(), text.size());
  }
  if (size < 0) return fail("Docker's archive of it cannot be read");
  text.resize(static_cast<std::size_t>(size));
  return text;
}

}  // namespace

Result<GroupIds> groups_of_user(std::string_view user, std::string_view passwd,
                                std::string_view group) {
  const std::string_view name = name_of_user(user, passwd);
  GroupIds found;
  while (!group.empty() && !name.empty()) {
    AccountLine line(take_until(group, '\n'));
    // As in containerd, the user's own group is no supplementary one.
    if (!line.id || line.name == name) continue;
    bool is_member = false;
    while (!line.rest.empty() && !is_member) is_member = take_until(line.rest, ',') == name;
    if (is_member) found.push_back(*line.id);
    if (found.size() > kMostImageGroups) {
      return fail("/etc/group puts {} in more than {} groups", printable(name), kMostImageGroups);
    }
  }
  return found;
}

Task<Result<GroupIds>> ImageGroups::find(std::string image_id, std::string user) {
  const std::size_t colon = user.find(':');
  if (colon == std::string::npos) co_return GroupIds();
  const auto key = std::pair(image_id, colon == 0 ? "0" : user.substr(0, colon));
  const bool crowded = lookups_.size() >= kMostGroupLookups;
  std::erase_if(lookups_, [&](const auto& entry) {
    const auto& groups = entry.second->groups;
    return groups && (crowded || !*groups);
  });
  std::shared_ptr<Lookup> lookup = lookups_[key];
  if (!lookup) {
    lookup = lookups_[key] = std::make_shared<Lookup>();
    lookup->job = Job(docker_.loop(), look_up(*lookup, key.first, key.second));
  }
  if (!lookup->groups) co_await lookup->finished.wait();
  co_return *lookup->groups;
}

Task<> ImageGroups::look_up(Lookup& lookup, std::string image_id, std::string user) {
  // With the labels and the name of a pod's container, it is swept up if this minion dies.
  const Labels labels{.owner = owner_,
                      .identity = {.pod_name = sha256_hex(image_id + user).substr(0, 12),
                                   .name = std::string(kImageReaderName)}};
  const std::string name = container_name(owner_.instance, labels.identity);
  const api::CreateRequest config{.image = image_id,
                                  .labels = encode_labels(labels),
                                  .entrypoint = {"/never-started"},
                                  .network_mode = "none"};
  const auto made = co_await docker_.create(name, config);
  Result<GroupIds> groups;
  if (made) {
    groups = co_await read_groups(name, user);
  } else {
    groups = fail(made.error());
  }
  const auto removed = co_await docker_.remove(name);
  if (!removed) log::warning("cannot remove the container {}: {}", name, removed.error().message);
  lookup.groups = std::move(groups);
  lookup.finished.notify_all();
}

Task<Result<GroupIds>> ImageGroups::read_groups(std::string container, std::string user) {
  const auto group = co_await read_text(container, "/etc/group");
  if (!group) co_return fail(group.error(), "/etc/group");
  const auto passwd = co_await read_text(container, "/etc/passwd");
  if (!passwd) co_return fail(passwd.error(), "/etc/passwd");
  co_return groups_of_user(user, *passwd, *group);
}

Task<Result<std::string>> ImageGroups::read_text(std::string container, std::string path) {
  const auto tar = co_await docker_.archive(container, path, kLargestAccountFile);
  if (!tar) co_return fail(tar.error());
  if (!*tar) co_return std::string();
  co_return first_file_in(**tar);
}

Task<Result<>> ImageGroups::remove_leftovers() {
  const auto listed = co_await docker_.list(select_instance(owner_.instance));
  if (!listed) co_return fail(listed.error());
  for (const api::ContainerSummary& container : *listed) {
    const auto labels = labels_of(container);
    if (!labels || labels->identity.name != kImageReaderName) continue;
    const auto removed = co_await docker_.remove(container.id);
    if (!removed) co_return removed;
  }
  co_return Result<>();
}

}  // namespace minion::executor::docker
