// The subcommands of `minion`. Each takes the arguments after its name, and gives the exit code.
#pragma once

#include "common/base/flags.h"

namespace minion {

// Runs the subcommand that the first argument names.
int dispatch(const Arguments& arguments);

int run_command(const Arguments& arguments);
int executor_command(const Arguments& arguments);
int gateway_command(const Arguments& arguments);
int proxy_command(const Arguments& arguments);
int status_command(const Arguments& arguments);
int metrics_command(const Arguments& arguments);
int doctor_command(const Arguments& arguments);
int check_command(const Arguments& arguments);
int logs_command(const Arguments& arguments);
int logrotate_command(const Arguments& arguments);

}  // namespace minion
