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

  /// Whether `signal` is the one that the app's own images are stopped with.
  bool is_apps_stop_signal(int signal);

private:
  struct Route {
    std::vector<ProcessId> recipients;
    bool stops_app = false;
    Time expires = long_ago;
  };

  bool command_is_childless();
  Route* route_for(int signal);

  Pid command_;
  Aim aim_;
  const ProcessScanner* scanner_;
  std::map<int, Route> routes_;

  // Held open from the first signal on.
  bool opened_ = false;
  Fd threads_;
  Fd children_;
};

}  // namespace drainit
