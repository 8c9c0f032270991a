#pragma once

#include <string>
#include <vector>

#include "drainit/rehearse/record.hpp"

namespace drainit::rehearse {

struct Finding {
  std::string_view kind;  ///< A name for programs to go by.
  std::string message;
  std::string advice;
  std::string setting;  ///< NAME=VALUE, if a variable mends it.
};

struct Verdict {
  std::vector<Finding> problems;  ///< The rehearsal has passed if there is none.
  std::vector<Finding> notes;
  std::vector<std::string> killed;  ///< By drainit or by a launcher.
};

/// It reads no clock and touches nothing.
Verdict judge(const Record& record);

}  // namespace drainit::rehearse
