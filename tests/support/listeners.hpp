// Who listens, found out without a connection that the listener would see.
#pragma once

#include "support/network.hpp"

namespace drainit::test {

bool listens(const TestPort& port);
void await_listener(const TestPort& port);

/// tests/fixtures/listener.py, which explains the steps.
Words listener(const Words& steps);

}  // namespace drainit::test
