#include "proxy/address.h"

namespace minion::proxy {

std::string Frontend::str() const {
  return fmt::format("{}/{}", address, to_string(protocol));
}

}  // namespace minion::proxy
