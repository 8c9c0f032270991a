// The supervisor's log, as the rehearsal gets it. It lies in shared memory, which the supervisor need not keep a
// descriptor for, never has to wait for, and does not pass on to the app.
#pragma once

#include "drainit/rehearse/record.hpp"

namespace drainit::rehearse {

/// Before the fork. Throws std::system_error.
void open_journal();

/// In the supervisor.
void keep_journal();

/// Once the supervisor has ended. `signalled` is when it was sent the stop signal.
StopLog read_journal(Time signalled);

/// The text of the JSON string that `json` starts with. Control characters stay escaped.
std::string unquoted(std::string_view json);

}  // namespace drainit::rehearse
