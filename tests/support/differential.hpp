// Made-up entrypoints, each stopped under tini and under drainit side by side.
#pragma once

#include <string>

#include "support/program.hpp"

namespace drainit::test {

struct Generated {
  Words shell;
  std::string script;
  int signal = SIGTERM;
  Words ready;     ///< The lines after which the stop comes.
  Duration lag{};  ///< And how long after.
  bool has_trap = false;
};

Generated generate_entrypoint(unsigned seed);

/// Returns how drainit did worse than tini, or "". `prefix` goes before both inits.
std::string compare_with_tini(const Generated& entrypoint, const Words& prefix = {});

}  // namespace drainit::test
