#pragma once

#include <map>
#include <optional>

#include "drainit/stop/walk.hpp"

namespace drainit {

/// What a process's ending means for drainit's exit status.
enum class Share {
  none,
  app,          ///< It is the command, or the app behind a command that was looked through.
  side,         ///< It is another job of a script that was halted.
  behind_trap,  ///< It is a service of a script that handles the signal itself. The first to end is its app.
};

/// Works out the exit status of a stop: the first failure among the processes that have a share, the app first, and 0
/// only if they all ended well. A script with a trap speaks for its jobs, but if its status only reports the signal,
/// then a failure of its app says more.
class ExitStatus {
public:
  explicit ExitStatus(int signal) : signal_(signal) {}

  void assign(const Process& process, Share share);
  [[nodiscard]] Share share_of(const Process& process) const;
  /// A launcher hands its share on to its jobs, but for what only keeps the container up. A wrapper that is
  /// `seen_to_end` keeps a share of its own.
  void hand_on(const ProcessTree& tree, const Process& launcher, Role role, bool seen_to_end);

  void ended(Pid pid, Ending ending);
  /// Drops those that still run, since they are killed for outstaying the app.
  void discount_leftovers();

  /// `command` stands in for a process that its own parent reaped unseen.
  [[nodiscard]] int status(Ending command) const;
  /// Whether a script was halted in the middle of its work.
  [[nodiscard]] bool cut_short() const { return cut_short_; }
  /// The clients that were connected to a process that then died of the signal.
  [[nodiscard]] int clients_dropped() const;

private:
  struct Record {
    Share share = Share::none;
    int clients = 0;
    std::uint16_t served_port = 0;
    std::optional<Ending> ending;
  };

  [[nodiscard]] int status_of(Ending ending) const;
  [[nodiscard]] int stopped_status() const { return status_of({.signal = SIGTERM}); }

  int signal_;
  bool cut_short_ = false;  ///< A script was halted in the middle of its work, whatever its jobs go on to say.
  std::map<Pid, Record> records_;
};

}  // namespace drainit
