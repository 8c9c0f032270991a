#pragma once

#include <vector>

#include "drainit/core/process_tree.hpp"

namespace drainit {

/// Signals a shell that has a trap, and finds out whether the trap passes the signal on.
///
/// The kernel keeps no record of a delivered signal, but it does show one that waits for a stopped process. So the
/// programs under the shell are paused for a moment: a few milliseconds if the trap forwards, 200 ms if not.
class TrapWatch {
public:
  /// `tree` must outlive the watch.
  TrapWatch(const ProcessTree& tree, const Process& shell, int signal, Time now, std::vector<Delivery>& out);

  /// Returns true once the watch is over, with everything resumed.
  bool step(Time now, const ProcessTree& current, std::vector<Delivery>& out);

  /// Ends the watch with nothing learnt.
  void abandon(std::vector<Delivery>& out);

  [[nodiscard]] const Process& shell() const { return *shell_; }
  /// The programs that the trap signalled.
  [[nodiscard]] const Processes& reached() const { return reached_; }
  /// Whether every program could be watched, so that one not reached is known to have had no signal.
  [[nodiscard]] bool complete() const { return complete_; }
  /// Whether the shell showed that its trap ran.
  [[nodiscard]] bool reacted() const { return started_something_ || !reached_.empty(); }

private:
  void signal_shell(Time now, const ProcessTree& current, std::vector<Delivery>& out);
  void observe(Time now, const ProcessTree& current);
  [[nodiscard]] bool seen_enough(Time now, const ProcessTree& current) const;
  void resume(std::vector<Delivery>& out);

  const ProcessTree* tree_;
  const Process* shell_;
  const Process* step_;
  int signal_;
  Processes paused_;
  Processes launchers_;
  Processes reached_;
  Time began_;
  Time signalled_ = never;
  Time first_reached_ = never;
  bool complete_ = true;
  bool started_something_ = false;
};

}  // namespace drainit
