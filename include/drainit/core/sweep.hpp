#pragma once

#include <set>
#include <vector>

#include "drainit/core/process_tree.hpp"

namespace drainit {

/// Gives SIGTERM, once each, to what remains when the app is gone.
class Sweep {
public:
  /// `told` have had a stop signal already. `wrappers` are expected to follow the app out by themselves.
  Sweep(Time began, std::set<ProcessId> told, std::set<ProcessId> wrappers)
      : began_(began), told_(std::move(told)), wrappers_(std::move(wrappers)) {}

  std::vector<Delivery> step(Time now, const ProcessTree& tree);

private:
  Time began_;
  std::set<ProcessId> told_;
  std::set<ProcessId> wrappers_;
  std::set<ProcessId> seen_;
  bool first_ = true;
};

}  // namespace drainit
