#pragma once

#include "drainit/cli/options.hpp"

namespace drainit {

/// Reads and checks everything. Throws std::runtime_error with a message for the user.
Invocation read_invocation(char** argv, char** environment);

/// The probe port in a running drainit's command line, as /proc gives it. Port 0 if there is none.
Address ready_port_in(std::string command_line);

}  // namespace drainit
