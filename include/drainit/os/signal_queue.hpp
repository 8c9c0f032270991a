// drainit keeps every signal blocked, and reads them from a descriptor.
#pragma once

#include "drainit/os/fd.hpp"

namespace drainit {

/// Blocks all signals, and notes what to give back to children. The first thing that drainit does.
void take_over_signals();

/// A signalfd for all signals. Throws std::system_error.
Fd open_signal_queue();

/// Whether drainit was started with `signal` ignored, as `drainit ... &` in a script is with SIGINT.
bool inherited_as_ignored(int signal);

/// In a child: gives back the mask and the dispositions that drainit was started with.
void restore_inherited_signals();

void set_blocked(int signal, bool blocked);

}  // namespace drainit
