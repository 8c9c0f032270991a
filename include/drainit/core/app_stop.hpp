#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "drainit/core/choice.hpp"
#include "drainit/core/trap_watch.hpp"

namespace drainit {

/// Gets the stop signal to the app exactly once, follows the app until it is gone, and works out the exit status.
///
/// `choose` settles whom to signal now. Whoever is signalled may itself be a launcher, so its likely heirs are kept
/// in view, and each gets its own turn if its parent goes, or time runs short, without the signal reaching it.
/// Snapshots and times come in and deliveries go out; nothing here touches the system.
class AppStop {
public:
  struct Order {
    Pid command = 0;
    int signal = SIGTERM;
    Time deadline = never;
    bool command_only = false;      ///< -c
    bool group_has_signal = false;  ///< The command's process group got it already: from -g, or from the terminal.
    bool from_keyboard = false;     ///< Ctrl-C does not let a script's step finish.
    Duration since_request{};       ///< Orphans younger than this may be a hook's, and are not the app.
  };

  AppStop(ProcessTree tree, const Order& order, Time now);
  AppStop(const AppStop&) = delete;
  AppStop& operator=(const AppStop&) = delete;
  ~AppStop() = default;

  /// Reacts to a new snapshot.
  void step(Time now, const ProcessTree& current);
  /// To be called instead of `step` when no snapshot can be had.
  void step_blind();
  /// Notes how a process ended. Returns whether it was one of those in view.
  bool ended(Pid pid, Ending ending, bool reaped_by_drainit);

  /// The signals to send, in order, that have come up since the last call.
  std::vector<Delivery> take_deliveries();
  /// What has been decided since the last call.
  std::vector<Choice> take_choices();

  /// How long until the next `step`. Nothing means that only the end of a child of drainit can matter.
  [[nodiscard]] std::optional<Duration> poll_interval() const;
  /// Whether a step at `now` needs to know who listens.
  [[nodiscard]] bool needs_sockets(Time now) const;

  [[nodiscard]] bool app_gone() const;
  /// The status to exit with, if enough is known.
  [[nodiscard]] std::optional<int> status() const;

  [[nodiscard]] const ProcessTree& tree() const { return tree_; }
  /// Everyone in view whose ending is not known yet.
  [[nodiscard]] Processes unaccounted() const;
  /// The wrappers that were looked through.
  [[nodiscard]] std::set<ProcessId> wrappers() const;
  /// Everyone known to have had the signal.
  [[nodiscard]] const std::set<ProcessId>& told() const { return told_; }

private:
  struct Node {
    const Process* process = nullptr;
    Node* parent = nullptr;
    std::optional<Role> role;  ///< None while it is an heir that waits for its turn.
    bool alive = true;
    bool side = false;      ///< It proved not to be the app.
    bool doubt = false;     ///< Something above it may have signalled it, unseen.
    bool released = false;  ///< Its parent is gone.
    bool orphaned = false;  ///< It outlived its parent.
    Time turn = never;      ///< When an heir gets the signal, or an interrupted shell gets SIGTERM.
    std::optional<Ending> ending;
  };

  Node& node_for(const Process& process, Node* parent);
  void begin(Node& top, Time now);
  void tell(const Process& process, int signal);
  void halt(const Node& script);
  void name_heirs(Node& node);
  void conclude(const TrapWatch& watch, Time now, const ProcessTree& current);
  void unblock(Node& shell, Time now);
  void step_heir(Node& heir, Time now, const ProcessTree& current, bool sockets_known);
  void release(Node& heir, Time now);
  void take_turn(Node& heir, Time now, const ProcessTree& current);
  [[nodiscard]] bool died_of_stop(const Node& node) const;
  static bool awaited(const Node& node);

  ProcessTree tree_;
  Order order_;
  Time last_call_;
  Process absent_command_;
  std::deque<Node> nodes_;  ///< Parents come before their children, and the command is first.
  std::map<Pid, Node*> by_pid_;
  std::vector<TrapWatch> watches_;
  std::set<ProcessId> told_;
  std::vector<Delivery> deliveries_;
  std::vector<Choice> choices_;
};

}  // namespace drainit
