#include "drainit/core/trap_watch.hpp"

#include <algorithm>

#include "drainit/core/choice.hpp"

namespace drainit {
namespace {

constexpr Duration watch_time = 200ms;  // A trap forwards within about 15 ms.
constexpr Duration settle_time = 10ms;  // For the second `kill` of a trap that has two.
constexpr Duration starved_time = 1s;   // For a shell that has not had the CPU yet.

}  // namespace

TrapWatch::TrapWatch(const ProcessTree& tree, const Process& shell, int signal, Time now, std::vector<Delivery>& out)
    : tree_(&tree),
      shell_(&shell),
      step_(step_to_interrupt(tree, shell, signal)),
      signal_(signal),
      launchers_{&shell},
      began_(now) {
  for (std::size_t at = 0; at < launchers_.size(); ++at) {
    for (const Process* job : jobs_of(tree, *launchers_[at])) {
      if (!tree.job(*job).cares) continue;
      if (notices_pause(*launchers_[at], *job)) {
        complete_ = false;
      } else if (job->kind != ProgramKind::ordinary) {
        launchers_.push_back(job);
      } else {
        paused_.push_back(job);
        out.push_back({job->id(), SIGSTOP});
      }
    }
  }
  if (paused_.empty()) signal_shell(now, tree, out);
}

bool TrapWatch::step(Time now, const ProcessTree& current, std::vector<Delivery>& out) {
  if (signalled_ == never) {
    // A process that is only about to stop would still take SIGTERM first.
    const bool all_paused = std::all_of(paused_.begin(), paused_.end(), [&](const Process* process) {
      const Process* seen = current.find(process->id());
      return seen == nullptr || seen->stopped();
    });
    if ((all_paused && (step_ == nullptr || at_rest(current))) || now >= began_ + watch_time) {
      complete_ = complete_ && all_paused;
      signal_shell(now, current, out);
    }
    return false;
  }
  observe(now, current);
  if (!seen_enough(now, current)) return false;
  resume(out);
  return true;
}

void TrapWatch::abandon(std::vector<Delivery>& out) {
  if (signalled_ == never) signal_shell(began_, *tree_, out);
  complete_ = false;
  resume(out);
}

void TrapWatch::signal_shell(Time now, const ProcessTree& current, std::vector<Delivery>& out) {
  out.push_back({shell_->id(), signal_});
  signalled_ = now;
  const Process* shell = current.find(shell_->id());
  if (step_ == nullptr || shell == nullptr) return;
  // The script may have moved on to another step.
  for (const Process* job : current.children(*shell)) {
    if (job->id() == step_->id() || tree_->find(job->id()) == nullptr) out.push_back({job->id(), signal_});
  }
}

void TrapWatch::observe(Time now, const ProcessTree& current) {
  reached_.clear();
  for (const Process* process : paused_) {
    const Process* seen = current.find(process->id());
    // A trap may translate the signal, so any counts but those that arrive by themselves.
    SignalSet pending = seen != nullptr ? seen->pending : SignalSet{SIGKILL};
    for (const int routine : {SIGCHLD, SIGALRM, SIGPROF, SIGVTALRM, SIGURG, SIGIO, SIGSTOP}) pending.remove(routine);
    if (!pending.empty()) reached_.push_back(process);
    // Someone resumed it, and it may have taken a signal unseen.
    if (seen != nullptr && !seen->stopped()) complete_ = false;
  }
  if (!reached_.empty()) first_reached_ = std::min(first_reached_, now);

  if (const Process* shell = current.find(shell_->id())) {
    for (const Process* child : current.children(*shell)) {
      started_something_ = started_something_ || tree_->find(child->id()) == nullptr;
    }
  }
}

bool TrapWatch::seen_enough(Time now, const ProcessTree& current) const {
  if (reached_.size() == paused_.size() && (!paused_.empty() || current.find(shell_->id()) == nullptr)) return true;
  if (now >= signalled_ + starved_time) return true;
  const bool at_work = std::any_of(launchers_.begin(), launchers_.end(), [&](const Process* launcher) {
    const Process* seen = current.find(launcher->id());
    return seen != nullptr && seen->busy();
  });
  return !at_work && now >= (reached_.empty() ? signalled_ + watch_time : first_reached_ + settle_time);
}

void TrapWatch::resume(std::vector<Delivery>& out) {
  for (const Process* process : paused_) out.push_back({process->id(), SIGCONT});
}

}  // namespace drainit
