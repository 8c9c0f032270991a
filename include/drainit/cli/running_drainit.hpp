#pragma once

#include "drainit/core/settings.hpp"

namespace drainit {

/// The probe port of the drainit that runs in this container, from its command line and environment. A HEALTHCHECK
/// shares neither the options in the ENTRYPOINT nor what a script there exports.
/// Throws std::runtime_error unless there is exactly one.
Address running_ready_port();

}  // namespace drainit
