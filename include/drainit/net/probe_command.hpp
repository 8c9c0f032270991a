#pragma once

#include "drainit/core/settings.hpp"

namespace drainit {

/// --probe. Returns the exit status.
int probe(const Address& address);

}  // namespace drainit
