// What StopPlan does to one process: the entries in the table of `StopPlan::on`.
#include <fmt/format.h>

#include <algorithm>

#include "drainit/stop/jobs.hpp"
#include "drainit/stop/plan.hpp"

namespace drainit {
namespace {

constexpr Duration check_interval = 1s;
constexpr Duration reader_margin = 100ms;

}  // namespace

void StopPlan::take_turn(const Process& process) {
  if (is_reader(*tree_, process)) return begin_wait(process, Wait::reader);
  walk_from(process, false);
}

void StopPlan::walk_from(const Process& top, bool after_wait) {
  const Duration patience = after_wait || request_.schedule.from_keyboard ? 0s : request_.schedule.deadline - now_;
  const auto visits = walk(*tree_, top, [&](const Process& process) {
    const bool alone = request_.command_only && process.pid == request_.command;
    return alone ? Role::program : role_in_stop(*tree_, process, signal(), patience);
  });

  const bool is_app = entry_of(top).is_app;
  for (const auto& [process, role] : visits) {
    entry_of(*process).is_app = is_app && !is_looked_through(role);
    // A runner may yet fail in a later step. Only the outermost is seen to end.
    exit_status_.hand_on(*tree_, *process, role,
                         !is_in(State::signalled, *process) && !is_in(State::skipped, tree_->parent(*process)));
    if (is_looked_through(role)) {
      look_through(*process, role);
    } else if (is_in(State::signalled, *process)) {
      continue;
    } else if (!after_wait && may_have_had_signal(*process)) {
      begin_wait(*process, Wait::maybe_signalled);
    } else {
      send(*process, role);
    }
  }
  orders_.visits.insert(orders_.visits.end(), visits.begin(), visits.end());
}

void StopPlan::look_through(const Process& launcher, Role role) {
  for (const Process* job : tree_->children(launcher)) {
    if (!is_in(State::signalled, *job)) enter(*job, State::queued);
  }
  if (is_in(State::signalled, launcher)) return;
  if (role == Role::wrapper) {
    enter(launcher, State::skipped);
  } else if (is_in(State::skipped, tree_->parent(launcher)) || !request_.adopts_orphans) {
    enter(launcher, State::suspended);
    orders_.deliveries.push_back({&launcher, SIGSTOP, false});
  } else {
    end_launcher(launcher);
  }
}

int StopPlan::signal_to(const Process& process, Role role) const {
  if (!request_.customary) return signal_for(process, role, signal());
  const bool knows_it =
      is_customary_stop(process, request_.signal) || (process.is_shell() && process.handled.has(request_.signal));
  return knows_it ? request_.signal : SIGTERM;
}

void StopPlan::send(const Process& process, Role role) {
  const int sent = request_.command_only && process.pid == request_.command ? signal() : signal_to(process, role);
  orders_.deliveries.push_back({&process, sent, true});
  if (process.stopped()) orders_.deliveries.push_back({&process, SIGCONT, false});
  if (role == Role::holding) return begin_wait(process, Wait::holds_interrupt);

  Entry& entry = enter(process, State::signalled);
  entry.handles = process.handled.has(sent);
  const Time slow_at = std::max(now_ + leftover_time, entry.is_app ? request_.schedule.last_call : now_);
  if (kill_at_ == never) entry.timer = slow_at;
  if (entry.handles && process.is_shell()) trap_ran_at_ = std::min(trap_ran_at_, now_);
  if (!process.is_shell() && (entry.handles || process.listens)) app_found_at_ = std::min(app_found_at_, now_);
  if (!request_.command_only) watch_jobs(process, role);
}

/// The exceptions to a signalled process's being in charge of its children.
void StopPlan::watch_jobs(const Process& process, Role role) {
  const Processes& jobs = tree_->children(process);
  const Process* foreground = role == Role::trap ? foreground_of(*tree_, process).job : nullptr;
  if (role == Role::trap && process.ignores(SIGTERM)) {
    for (const Process* job : main_jobs(*tree_, process)) {
      if (!is_deaf(*tree_, *job)) begin_wait(*job, Wait::blocks_trap);
    }
  } else if (foreground != nullptr) {
    begin_wait(*foreground, Wait::blocks_trap);
  } else if (jobs.size() == 1 && !process.listens && tree_->job(*jobs.front()).serves) {
    begin_wait(*jobs.front(), Wait::not_forwarded);
  }
}

bool StopPlan::may_have_had_signal(const Process& process) const {
  if (trap_ran_at_ < now_) return true;
  for (const Process* above = before_.find(process.id()); above != nullptr; above = before_.find(above->parent)) {
    const auto found = entries_.find(above->id());
    if (found != entries_.end() && found->second.handles) return true;
  }
  return false;
}

void StopPlan::begin_wait(const Process& process, Wait wait) {
  if (is_in(State::signalled, process)) return;
  Entry& entry = enter(process, State::waiting);
  entry.wait = wait;
  // A script's short steps are gone before they are worth a look.
  entry.timer = wait == Wait::started_late ? now_ + check_interval : now_;
}

void StopPlan::check_wait(const Process& process) {
  Entry& entry = entry_of(process);
  const Evidence evidence{before_, *tree_, process, entry.since, now_, request_.schedule, request_.signal};
  const bool unseen_signal_possible =
      entry.wait == Wait::maybe_signalled || entry.wait == Wait::blocks_trap || entry.wait == Wait::not_forwarded;
  if (unseen_signal_possible && has_had_signal(evidence)) {
    enter(process, State::signalled).handles = true;
    return;
  }

  Time end = end_of_wait(entry.wait, evidence);
  const Time latest = entry.wait == Wait::reader ? kill_at_ - reader_margin : turn_by_;
  if (end != never && entry.wait != Wait::launcher) end = std::min(end, latest);
  if (!entry.explained && kill_at_ == never) {
    const auto explanation = explain(entry.wait, evidence);
    entry.explained = explanation.has_value();
    if (explanation) orders_.explanations.push_back(*explanation);
  }
  if (now_ < end) {
    entry.timer = std::min(end, now_ + check_interval);
  } else if (entry.wait == Wait::launcher) {
    end_launcher(process);
  } else {
    walk_from(process, true);
  }
}

void StopPlan::await_exit(const Process& launcher) {
  // su stops when its child does.
  if (launcher.stopped()) orders_.deliveries.push_back({&launcher, SIGCONT, false});
  begin_wait(launcher, Wait::launcher);
}

void StopPlan::end_launcher(const Process& launcher) {
  orders_.deliveries.push_back({&launcher, SIGTERM, false});
  if (is_in(State::suspended, launcher)) orders_.deliveries.push_back({&launcher, SIGCONT, false});
  enter(launcher, State::signalled);
  // Neither it nor a runner above it has a status of its own any more.
  for (const Process* above = &launcher; above == &launcher || is_in(State::skipped, *above);
       above = &tree_->parent(*above)) {
    exit_status_.assign(*above, Share::none);
  }
}

void StopPlan::watch_new_job(const Process& launcher) {
  Entry& entry = entry_of(launcher);
  const bool awaited = entry.state == State::waiting && entry.wait == Wait::launcher;
  const bool is_trap = entry.state == State::signalled && launcher.is_shell() && !request_.command_only;
  if (!awaited && !is_trap && entry.state != State::skipped) return;
  for (const Process* job : tree_->children(launcher)) {
    if (!(entry.newest_job < job->id()) || entries_.contains(job->id())) continue;
    begin_wait(*job, Wait::started_late);
  }
  entry.newest_job = tree_->children(launcher).back()->id();
  if (awaited) enter(launcher, State::skipped);
}

void StopPlan::watch_new_program(const Process& process) {
  enter(process, State::queued);
  begin_wait(process, Wait::started_late);
}

void StopPlan::queue_orphan(const Process& orphan) {
  Entry& entry = entry_of(orphan);
  entry.parent = orphan.parent;
  const bool waits_on_parent =
      entry.wait == Wait::blocks_trap || entry.wait == Wait::not_forwarded || entry.wait == Wait::started_late;
  if (entry.state == State::waiting && (!waits_on_parent || entry.is_app)) return;
  enter(orphan, State::queued);

  // A signal that killed its launcher was meant for it, and whoever sent that may be waiting for it to end.
  const Process* then = before_.find(orphan.id());
  if (then == nullptr || then->parent == before_.root().pid || !is_service(before_, *then) || is_reader(before_, *then))
    return;
  const Process& parent = before_.parent(*then);
  const Processes jobs = main_jobs(before_, parent);
  if (std::find(jobs.begin(), jobs.end(), then) == jobs.end()) return;
  const bool was_launcher =
      parent.kind != ProgramKind::ordinary || !parent.handled.overlaps({SIGTERM, request_.signal});
  entry.timer = was_launcher ? now_ : std::max(now_, request_.schedule.last_call);
}

void StopPlan::report_slow(const Process& process) {
  if (!entry_of(process).is_app && (!app_gone() || is_deaf(*tree_, process))) return;
  const std::string_view remedy = !entry_of(process).is_app ? "--leftover-timeout shortens that"
                                  : process.is_shell()      ? "a trap has to signal every job that it waits for"
                                                            : "if it needs longer, raise --deadline";
  orders_.explanations.push_back({fmt::format("waiting for {}, which has had its signal and has until the deadline; {}",
                                              describe(process), remedy)});
}

}  // namespace drainit
