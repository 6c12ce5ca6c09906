// What an operator runs against a cluster: `minion-scheduler COMMAND`. Each returns an exit code.
//
// `init` and `renew` change the host that they run on. The others ask for changes through the API
// server, never through a scheduler's port. So RBAC says who may run them, and a request outlasts a
// change of leader.
#pragma once

#include "common/base/flags.h"

namespace minion::scheduler {

int init_command(const Arguments& arguments);
int renew_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int status_command(const Arguments& arguments);
int why_command(const Arguments& arguments);
int roll_command(const Arguments& arguments);
int kamikaze_command(const Arguments& arguments);
int teardown_command(const Arguments& arguments);

// The first argument names the command.
int dispatch(const Arguments& arguments);
void mention_commands(FlagSet& flags);

}  // namespace minion::scheduler
