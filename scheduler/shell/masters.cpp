#include "scheduler/shell/masters.h"

#include <algorithm>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/base/text.h"
#include "common/mesos/tls.h"
#include "scheduler/shell/zookeeper.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kFileScheme = "file://";
constexpr std::string_view kZooKeeperScheme = "zk://";

Result<std::string> read_only_line(const std::string& path) {
  const auto bytes = read_file(path, kibibytes(64));
  if (!bytes) return fail(bytes.error());
  const auto text = decode_text(*bytes);
  if (!text) return fail(text.error(), "{}", path);
  const std::string_view line = trim(*text);
  if (line.empty() || line.find('\n') != std::string_view::npos) {
    return fail("{} must hold one line of text", path);
  }
  return std::string(line);
}

Result<MasterLocation> parse_zookeeper_url(std::string_view rest) {
  const Failure misshapen = fail("it is not zk://[USER:PASSWORD@]HOST:PORT,.../PATH");
  MasterLocation location{.hosts = {}};
  if (const std::size_t at = rest.rfind('@'); at != std::string_view::npos) {
    location.zookeeper_login = rest.substr(0, at);
    if (location.zookeeper_login.find(':') == std::string::npos) return misshapen;
    rest.remove_prefix(at + 1);
  }
  while (rest.ends_with('/')) rest.remove_suffix(1);
  const std::size_t slash = rest.find('/');
  if (slash == std::string_view::npos || slash == 0) return misshapen;
  location.zookeeper_path = rest.substr(slash);
  for (const std::string& host : split(rest.substr(0, slash), ',')) {
    const bool has_port = host.find(':') != std::string::npos;
    const auto parsed = mesos::parse_masters(has_port ? host : std::string(trim(host)) + ":2181");
    if (!parsed) return fail(parsed.error());
    location.hosts.push_back(parsed->front());
  }
  return location;
}

Result<MasterLocation> parse_list_or_url(std::string_view text) {
  if (text.starts_with(kZooKeeperScheme)) {
    return parse_zookeeper_url(text.substr(kZooKeeperScheme.size()));
  }
  return mesos::parse_masters(text).map([](auto hosts) { return MasterLocation{hosts}; });
}

}  // namespace

Result<MasterLocation> parse_master_location(std::string_view text) {
  text = trim(text);
  if (!text.starts_with(kFileScheme)) return parse_list_or_url(text);
  return read_only_line(std::string(text.substr(kFileScheme.size()))).and_then(parse_list_or_url);
}

Result<std::string> read_secret(std::string_view path) {
  if (path.empty()) return "";
  auto secret = read_only_line(std::string(path));
  if (secret && secret->find(':') != std::string::npos) {
    return fail("the secret in {} holds a colon, which Mesos never accepts over HTTP", path);
  }
  return secret;
}

http::Credentials Masters::tls_credentials() const {
  http::Credentials all;
  if (!credentials.tls) return all;
  http::add_certificate(all, "mesos-client-certificate", certificate_file,
                        credentials.tls->certificate_pem);
  http::add_authority(all, "mesos-certificate-authority", ca_file, credentials.tls->ca_pem);
  return all;
}

Result<> load_tls(Masters& masters) {
  if (!masters.tls && masters.ca_file.empty() && masters.certificate_file.empty() &&
      masters.key_file.empty() &&
      std::ranges::none_of(masters.location.hosts, &mesos::MasterAddress::https)) {
    return {};
  }
  auto tls = mesos::read_tls_files(masters.ca_file, masters.certificate_file, masters.key_file);
  if (!tls) return fail(tls.error(), "--mesos-ca-file, --mesos-cert-file or --mesos-key-file");
  masters.credentials.tls = std::move(*tls);
  return {};
}

mesos::FindMaster master_finder(Loop& loop, const Masters& masters) {
  const MasterLocation& location = masters.location;
  if (location.zookeeper_path.empty()) return mesos::round_robin(location.hosts);
  // With TLS the master is addressed by its host name, which is what its certificate and its
  // redirects use.
  return [&loop, location, by_name = masters.credentials.tls.has_value()] {
    return ask_zookeeper(loop, location, by_name);
  };
}

std::string with_remedy(const Error& error) {
  if (error.is(mesos::Refusal::kNotAllowed)) {
    return error.message +
           "; check --mesos-authentication-principal, --mesos-authentication-secret-file and the "
           "master's ACLs";
  }
  return error.message + "; check that a master runs and leads, and --mesos-master and --mesos-tls";
}

}  // namespace minion::scheduler
