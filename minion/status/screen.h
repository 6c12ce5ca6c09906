// `minion status` for people.
#pragma once

#include <string>

#include "minion/status/instance.h"

namespace minion::status {

std::string render(const Instance& instance);

}  // namespace minion::status
