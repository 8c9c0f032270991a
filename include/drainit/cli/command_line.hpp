#pragma once

#include <string>
#include <utility>
#include <vector>

#include "drainit/cli/options.hpp"

namespace drainit {

struct CommandLine {
  std::vector<std::pair<const Option*, std::vector<std::string>>> given;
  char** command = nullptr;  ///< The rest of the original argv, which may be empty.
};

/// Splits drainit's own options from the command. Throws std::runtime_error for an option that it does not know.
CommandLine split_command_line(char** argv);

std::string help_text();

}  // namespace drainit
