#include "drainit/run/forwarder.hpp"

#include <array>

#include "drainit/core/choice.hpp"
#include "drainit/os/descendants.hpp"
#include "drainit/os/log.hpp"
#include "drainit/os/proc_files.hpp"

namespace drainit {

void Forwarder::forward(int signal, bool command_alive) {
  if (log::enabled(LogLevel::debug)) log::debug("forward", "forwarding SIG{}", signal_name(signal));
  if (aim_ == Aim::group) return signal_group(command_, signal);
  if (command_alive && (aim_ == Aim::child || command_is_recipient(signal))) return signal_child(command_, signal);
  if (aim_ == Aim::child) return;

  Route& route = routes_[signal];
  if (Clock::now() >= route.expires && !plan(route, signal)) {
    if (command_alive) signal_child(command_, signal);
    return;
  }
  for (const ProcessId recipient : route.recipients) {
    if (!deliver({recipient, signal})) route.expires = long_ago;
  }
}

/// A shortcut for the cases in which `recipients` could not say anything else.
bool Forwarder::command_is_recipient(int signal) {
  if (!std::exchange(opened_, true) && proc::usable()) {
    children_ = proc::open_file(command_, fmt::format("task/{}/children", command_));
    command_line_ = proc::open_file(command_, "cmdline");
    stat_ = proc::open_file(command_, "stat");
  }
  std::array<char, 1024> buffer{};
  if (classify(proc::read_into(command_line_, buffer)) != ProgramKind::ordinary) return false;
  if (children_ && proc::read_into(children_, buffer).empty()) return true;
  const auto process = parse_stat(proc::read_into(stat_, buffer));
  return process && process->caught.has(signal);
}

bool Forwarder::plan(Route& route, int signal) const {
  const Time began = Clock::now();
  const auto tree = scanner_->scan(ProcessScanner::Detail::to_choose, signal);
  if (!tree) return false;

  // If a launcher has died of the stop, its app is now a child of drainit.
  const Process* command = tree->find(command_);
  route.recipients.clear();
  for (const Process* top : command != nullptr ? Processes{command} : main_jobs(*tree, tree->root())) {
    for (const Process* process : recipients(*tree, *top, signal)) route.recipients.push_back(process->id());
  }
  // A storm of signals shares snapshots, so that they take a small part of the loop's time.
  route.expires = Clock::now() + 10 * (Clock::now() - began);
  return true;
}

}  // namespace drainit
