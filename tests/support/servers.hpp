// Real servers and load generators, set up for loopback.
#pragma once

#include <string>

#include "support/network.hpp"

namespace drainit::test {

/// nginx in the foreground. It serves `scratch` as files, and "ok" at /.
Words nginx(const Scratch& scratch, const TestPort& port);

/// One-thread HAProxy with no retries. `backend` holds the lines of its one backend.
Words haproxy(const Scratch& scratch, const TestPort& port, const std::string& backend,
              const std::string& mode = "http");

/// hey, with ten workers, until it gets SIGINT or a minute has passed.
Words hey(const TestPort& port, const Words& options);

struct Tally {
  long served = 0;
  long lost = 0;
};
/// Stops hey, and reads its report.
Tally tally(Program& hey);

}  // namespace drainit::test
