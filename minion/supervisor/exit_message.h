#pragma once

#include <string>
#include <string_view>

namespace minion::supervisor {

// Why a child ended, going by the end of its output, as one printable line. It is empty if the
// output ends in ordinary messages, unless the child is known to have explained itself earlier.
std::string exit_message(std::string_view output, bool explained);

}  // namespace minion::supervisor
