#pragma once

#include <string>
#include <string_view>

namespace minion::supervisor {

// Why a child ended, as one printable line: the last line of its output, if that is an error or did
// not come from the log. Otherwise it is empty, unless `explained` says that the child logged its
// reason earlier.
std::string exit_message(std::string_view output, bool explained);

}  // namespace minion::supervisor
