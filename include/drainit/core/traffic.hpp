#pragma once

#include "drainit/core/time.hpp"

namespace drainit {

/// What the relay saw from the moment that the drain began.
struct Traffic {
  long long served = 0;
  long long cut = 0;
  Time last_connection = never;  ///< `never` if there was none.
};

}  // namespace drainit
