#pragma once

#include <map>
#include <vector>

#include "drainit/os/fd.hpp"
#include "drainit/os/process_scanner.hpp"

namespace drainit {

/// Passes on the signals that do not start a stop.
class Forwarder {
public:
  Forwarder(Pid command, Aim aim, const ProcessScanner& scanner) : command_(command), aim_(aim), scanner_(&scanner) {}

  void forward(int signal, bool command_alive);

private:
  struct Route {
    std::vector<ProcessId> recipients;
    Time expires = long_ago;
  };

  bool command_is_recipient(int signal);
  bool plan(Route& route, int signal) const;

  Pid command_;
  Aim aim_;
  const ProcessScanner* scanner_;
  std::map<int, Route> routes_;

  // Held open from the first signal on, which makes the usual case two reads.
  bool opened_ = false;
  Fd command_line_;
  Fd stat_;
  Fd children_;
};

}  // namespace drainit
