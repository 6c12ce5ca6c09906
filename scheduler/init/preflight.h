// The checks of this host that `init` makes before it changes anything.
#pragma once

#include "scheduler/init/record.h"
#include "scheduler/options.h"

namespace minion::scheduler::init {

// That there is no other cluster here, and that our own has its keys and its data.
Result<> check_what_is_here(const std::optional<Record>& record, bool joins);

// That Docker answers, and that systemd has our units.
Result<> check_programs(Host& host);

// That the ports are free which nothing of ours holds yet.
Result<> check_ports(Host& host, const Options& options);

// That the confined scheduler will be able to read a file that its settings name.
Result<> check_scheduler_can_read(Host& host, std::string_view flag, const std::string& path);

}  // namespace minion::scheduler::init
