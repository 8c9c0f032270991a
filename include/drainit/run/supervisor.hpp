#pragma once

#include "drainit/core/settings.hpp"

namespace drainit {

/// Runs the command to its end, and returns the exit status. It throws only before the command has started.
int supervise(const Settings& settings);

}  // namespace drainit
