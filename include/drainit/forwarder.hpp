#pragma once

#include <map>
#include <vector>

#include "drainit/os/census.hpp"
#include "drainit/os/fd.hpp"

namespace drainit {

/// Passes on the signals that do not start a stop.
class Forwarder {
public:
  Forwarder(Pid command, Aim aim, const Census& census) : command_(command), aim_(aim), census_(&census) {}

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
  const Census* census_;
  std::map<int, Route> routes_;

  // Held open from the first signal on, which makes the usual case two reads.
  bool opened_ = false;
  Fd command_line_;
  Fd stat_;
  Fd children_;
};

}  // namespace drainit
