// Look-ups in a netfilter message, for what libnl has no object for. Each gives null or nothing if
// the attribute is missing.
#pragma once

#include <linux/netfilter/nfnetlink.h>

#include <initializer_list>
#include <string_view>

#include <netlink/attr.h>
#include <netlink/msg.h>

namespace minion::netlink {

inline const nlattr* netfilter_attribute(nl_msg* message, int type) {
  return nlmsg_find_attr(nlmsg_hdr(message), sizeof(nfgenmsg), type);
}

inline const nlattr* find_nested(const nlattr* attribute, std::initializer_list<int> path) {
  for (const int type : path) {
    if (attribute == nullptr) break;
    attribute = nla_find(static_cast<nlattr*>(nla_data(attribute)), nla_len(attribute), type);
  }
  return attribute;
}

inline std::string_view bytes_in(const nlattr* attribute) {
  if (attribute == nullptr) return {};
  return {nla_get_string(attribute), static_cast<std::size_t>(nla_len(attribute))};
}

inline std::string_view text_in(const nlattr* attribute) {
  const std::string_view bytes = bytes_in(attribute);
  return bytes.substr(0, bytes.find('\0'));
}

}  // namespace minion::netlink
