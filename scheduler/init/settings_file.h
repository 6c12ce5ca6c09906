// Changes the scheduler's settings file, and keeps the rest of what the operator has written there.
#pragma once

#include "common/base/flags.h"
#include "common/base/json.h"

namespace minion::scheduler::init {

// The values of flags, by their names. Only a repeatable flag has several.
using FlagValues = std::map<std::string, Arguments, std::less<>>;

// `bytes` is the file, which may be empty. Entries that it has are replaced, and others appended.
Result<std::string> with_settings(std::string_view bytes, const FlagValues& values);

}  // namespace minion::scheduler::init
