// Where the Mesos masters are, and the credentials with which the scheduler logs in to them.
#pragma once

#include "common/http/credential.h"
#include "common/mesos/master_client.h"

namespace minion::scheduler {

struct MasterLocation {
  std::vector<mesos::MasterAddress> hosts = {{"localhost"}};  // The masters, or else ZooKeeper.
  std::string zookeeper_path;                                 // Empty without ZooKeeper.
  std::string zookeeper_login;                                // "USER:PASSWORD"
};

struct Masters {
  MasterLocation location;
  mesos::Credentials credentials;

  bool tls = false;
  std::string ca_file;
  std::string certificate_file;
  std::string key_file;

  http::Credentials tls_credentials() const;
};

// Sets the credentials' TLS, if a flag or an https:// address asks for it.
Result<> load_tls(Masters& masters);

// "HOST:PORT,...", "zk://[USER:PASSWORD@]HOST:PORT,.../PATH", or "file:///PATH" to one of those.
// An error does not repeat the password.
Result<MasterLocation> parse_master_location(std::string_view text);

// Reads the file's only line.
Result<std::string> read_secret(std::string_view path);

mesos::FindMaster master_finder(Loop& loop, const Masters& masters);

// The message of a failed call to the master, and what to do about it.
std::string with_remedy(const Error& error);

}  // namespace minion::scheduler
