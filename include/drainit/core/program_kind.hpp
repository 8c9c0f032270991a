#pragma once

#include <string_view>

namespace drainit {

enum class ProgramKind {
  ordinary,
  runner,     ///< Only starts other programs, and mishandles signals on their behalf: npm, nodemon, su.
  shell,      ///< May start more when its current job ends.
  one_liner,  ///< `sh -c 'one command'`: starts nothing more, and passes the status up.
};

constexpr bool is_shell(ProgramKind kind) {
  return kind == ProgramKind::shell || kind == ProgramKind::one_liner;
}

/// Classifies a process by its command line, as /proc gives it: words that each end in NUL.
ProgramKind classify(std::string_view command_line);

}  // namespace drainit
