// `minion status` for people.
#pragma once

#include <string>

#include "common/base/json.h"

namespace minion::status {

// Takes an instance as describe() gives it. Whatever it lacks is left out.
std::string render(JsonView instance);

}  // namespace minion::status
