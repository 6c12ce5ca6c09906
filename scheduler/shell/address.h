#pragma once

#include "common/net/netlink/addresses.h"
#include "scheduler/options.h"

namespace minion::scheduler {

// Where this replica serves, and with which certificates. Those must outlive every copy of this.
struct ServingInfo {
  std::string address;  // HOST:PORT
  const http::Certificates& certificates;
};

struct Addresses {
  std::string listen_ip;
  std::string advertised;  // HOST:PORT, as in a URL.

  std::string host() const;
};

// It may block on DNS, so call it only at start-up. It sends no packet to a master.
Result<Addresses> choose_addresses(const Options& options);

// The addresses of this host's links.
std::vector<netlink::LinkAddress> own_addresses();
bool is_own_address(const std::string& ip);

// It may block. It gives nothing for a name that DNS does not know.
std::vector<Ipv4> look_up(const std::string& host);

// For Settings::control_hosts. It too may block, and leaves out the names that DNS does not know.
std::map<Ipv4, std::string> look_up_control_hosts(const Options& options, const Addresses& own,
                                                  const std::string& api_server_url);

}  // namespace minion::scheduler
