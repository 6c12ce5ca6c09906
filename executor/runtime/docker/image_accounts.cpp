#include "executor/runtime/docker/image_accounts.h"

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
constexpr std::size_t kMostAccountLookups = 256;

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

Task<Result<Account>> ImageAccounts::find(std::string image_id, std::string user) {
  // A group's number changes nothing else of the answer, so it is no part of the question.
  const std::size_t colon = user.find(':');
  const auto gid =
      colon != std::string::npos ? parse_integer(user.substr(colon + 1)) : std::nullopt;
  const auto key = std::pair(image_id, gid ? user.substr(0, colon) : user);
  const bool crowded = lookups_.size() >= kMostAccountLookups;
  std::erase_if(lookups_, [&](const auto& entry) {
    const auto& account = entry.second->account;
    return account && (crowded || !*account);
  });
  std::shared_ptr<Lookup> lookup = lookups_[key];
  if (!lookup) {
    lookup = lookups_[key] = std::make_shared<Lookup>();
    lookup->job = Job(docker_.loop(), look_up(*lookup, key.first, key.second));
  }
  if (!lookup->account) co_await lookup->finished.wait();
  Result<Account> account = *lookup->account;
  if (account && gid) account->gid = *gid;
  co_return account;
}

Task<> ImageAccounts::look_up(Lookup& lookup, std::string image_id, std::string user) {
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
  Result<Account> account;
  if (made) {
    account = co_await read_account(name, user);
  } else {
    account = fail(made.error());
  }
  const auto removed = co_await docker_.remove(name);
  if (!removed) log::warning("cannot remove the container {}: {}", name, removed.error().message);
  lookup.account = std::move(account);
  lookup.finished.notify_all();
}

Task<Result<Account>> ImageAccounts::read_account(std::string container, std::string user) {
  const auto group = co_await read_text(container, "/etc/group");
  if (!group) co_return fail(group.error(), "/etc/group");
  const auto passwd = co_await read_text(container, "/etc/passwd");
  if (!passwd) co_return fail(passwd.error(), "/etc/passwd");
  co_return find_account(user, *passwd, *group);
}

Task<Result<std::string>> ImageAccounts::read_text(std::string container, std::string path) {
  const auto tar = co_await docker_.archive(container, path, kLargestAccountFile);
  if (!tar) co_return fail(tar.error());
  if (!*tar) co_return std::string();
  co_return first_file_in(**tar);
}

Task<Result<>> ImageAccounts::remove_leftovers() {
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
