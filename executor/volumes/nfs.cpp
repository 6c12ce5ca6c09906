#include "executor/volumes/nfs.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include "common/base/program.h"
#include "common/base/strings.h"
#include "common/base/within.h"

namespace minion::executor {
namespace {

// An unmount waits for the server to take what has been written.
constexpr Duration kLongestNfsUnmount = 1min;

Result<Mounter::Usage> read_nfs_usage(const std::string& point) {
  struct statvfs fs {};
  if (::statvfs(point.c_str(), &fs) != 0) return fail_errno("cannot examine {}", point);
  const auto counts = [](std::uint64_t unit, std::uint64_t total, std::uint64_t free,
                         std::uint64_t available) {
    const auto scaled = [unit](std::uint64_t count) {
      return static_cast<std::int64_t>(count * unit);
    };
    return csi::VolumeUsage::Counts{scaled(available), scaled(total), scaled(total - free)};
  };
  return csi::VolumeUsage{counts(fs.f_frsize, fs.f_blocks, fs.f_bfree, fs.f_bavail),
                          counts(1, fs.f_files, fs.f_ffree, fs.f_ffree)};
}

class NfsMounter final : public Mounter {
 public:
  explicit NfsMounter(const MountContext& context)
      : context_(context), folder_(storage_dir_of(context.instance)) {
    // The kernel lists a mount by its real path. If this fails, so does the writing of the record.
    folder_ = make_directories(folder_, 0700)
                  .and_then([this] { return real_path(folder_); })
                  .value_or(folder_);
  }

  std::string path_of(const MountRecord& record) const override {
    return fmt::format("{}/nfs/{}/{}", folder_, record.pod, record.name);
  }

  Task<Result<MountState>> mount(MountRecord record, MountRequestPointer request) override {
    const std::string point = path_of(record);
    const auto command = nfs_mount_command(*request, point);
    if (!command) co_return fail(command.error());
    const bool is_stale = std::exchange(in_doubt_, false);
    auto looking = context_.on_host<bool>([point, is_stale] {
      return (is_stale ? remove_mount_point(point) : Result<>())
          .and_then([&] { return find_mount(point); })
          .and_then([&](const std::optional<MountEntry>& found) -> Result<bool> {
            if (found) return true;
            return make_directories(point, 0750).map([] { return false; });
          });
    });
    const Result<bool> is_mounted = co_await looking;
    if (!is_mounted) co_return fail(is_mounted.error());
    if (*is_mounted) co_return MountState();

    Result<Fd> space = open_runtime_namespace(context_.runtime_socket);
    if (!space) co_return fail(space.error());
    Invocation invocation{.command = *command,
                          .mount_namespace = std::make_shared<const Fd>(std::move(*space))};
    const auto exit = co_await run_to_exit(context_.loop, std::move(invocation));
    if (!exit) co_return fail(exit.error());
    if (exit->code != 0)
      co_return fail("mount failed with exit status {}: {}", exit->code, exit->first_line);
    co_return MountState();
  }

  // It is never forced, which would throw away what the server has not yet taken. The kernel takes
  // the mount off its point before it waits, so a second try ends at once.
  Task<Result<>> unmount(MountRecord record, bool /*is_last*/) override {
    auto removing = context_.on_host([point = path_of(record)] {
      return remove_mount_point(point).map([&] { ::rmdir(parent_path(point).c_str()); });
    });
    auto waiting = within(context_.loop, kLongestNfsUnmount, std::move(removing));
    const auto removed = co_await waiting;
    if (removed) co_return *removed;
    co_return fail("the NFS server has not answered for {}", format_duration(kLongestNfsUnmount));
  }

  void doubt() override { in_doubt_ = true; }
  std::string activity() const override { return "the NFS server to answer"; }

  Task<Result<Usage>> usage(const MountRecord& record) const override {
    return context_.on_host<Usage>([point = path_of(record)] { return read_nfs_usage(point); });
  }

 private:
  const MountContext& context_;
  std::string folder_;
  bool in_doubt_ = false;
};

}  // namespace

std::unique_ptr<Mounter> make_nfs_mounter(const MountContext& context) {
  return std::make_unique<NfsMounter>(context);
}

Result<std::vector<std::string>> nfs_mount_command(const MountRequest& request,
                                                   const std::string& point) {
  const auto& source = std::get<kube::NfsVolume>(request.volume.source);
  const std::string& server = source.server;
  // The API server takes any text, and mount.nfs would read one with a dash as an option.
  if (server.empty() || server.starts_with('-') ||
      to_lower(server).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:[]%") !=
          std::string::npos) {
    return fail("\"{}\" is not the name or the address of a server", printable(server));
  }
  if (!source.path.starts_with('/') || source.path.find('\0') != std::string::npos) {
    return fail("\"{}\" is not an absolute path", printable(source.path));
  }
  std::vector<std::string> options = request.volume.mount_options;
  if (request.read_only) options.emplace_back("ro");
  // The node does the retrying. A helper that went on by itself would be joined by one more each
  // time.
  options.emplace_back("fg,retry=0");
  const bool is_bare_ipv6 = server.find(':') != std::string::npos && !server.starts_with('[');
  const std::string remote =
      fmt::format("{}:{}", is_bare_ipv6 ? "[" + server + "]" : server, source.path);
  return std::vector<std::string>{"mount", "-t", "nfs", "-o", join(options, ","), remote, point};
}

}  // namespace minion::executor
