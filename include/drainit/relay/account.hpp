#pragma once

#include <string>
#include <vector>

#include "drainit/core/time.hpp"
#include "drainit/os/log.hpp"

namespace drainit {

/// What the relay saw from the moment that the drain began.
struct Traffic {
  long long served = 0;
  long long cut = 0;
  Time last_connection = never;  ///< `never` if there was none.
};

/// The relay's part of the summary.
struct Account {
  std::string text;
  std::vector<log::Field> fields;
  bool loss = false;
};

Account account_of(const Traffic& traffic, Time began, Duration delay);

}  // namespace drainit
