#include "drainit/stop/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "drainit/stop/jobs.hpp"

namespace drainit {
namespace {

constexpr Duration check_interval = 1s;
constexpr Duration reader_margin = 100ms;

bool is_deaf(const ProcessTree& tree, const Process& process) {
  return process.ignores(SIGTERM) && !tree.job(process).handles_stop;
}

}  // namespace

void StopPlan::on(Event event, const Process& process) {
  using P = StopPlan;
  using Action = void (P::*)(const Process&);
  // clang-format off
  static constexpr std::array<std::array<Action, 5>, 5> actions{{
      //               turn              timer            new_job            new_program            orphaned
      /* queued    */ {&P::take_turn,    &P::take_turn,   nullptr,           nullptr,               nullptr},
      /* skipped   */ {&P::await_exit,   nullptr,         &P::watch_new_job, nullptr,               nullptr},
      /* suspended */ {&P::end_launcher, nullptr,         nullptr,           nullptr,               nullptr},
      /* waiting   */ {nullptr,          &P::check_wait,  &P::watch_new_job, nullptr,               &P::queue_orphan},
      /* signalled */ {nullptr,          &P::report_slow, &P::watch_new_job, &P::watch_new_program, nullptr},
  }};
  // clang-format on
  const Action action = actions[static_cast<std::size_t>(entry_of(process).state)][static_cast<std::size_t>(event)];
  if (action != nullptr) (this->*action)(process);
}

Orders StopPlan::begin(Time now) {
  now_ = now;
  tree_ = &before_;
  for (const Process& process : before_.descendants()) {
    if (process.stopped()) orders_.deliveries.push_back({&process, SIGCONT, false});
    const bool in_group = process.group == request_.command && !process.ignores(request_.signal);
    const bool reached = request_.reached == StopRequest::Reached::everyone
                             ? process.handled.has(SIGTERM)
                             : request_.reached == StopRequest::Reached::group && in_group;
    exit_status_.assign(process, Share::none);
    if (reached) enter(process, State::signalled).handles = process.handled.has(request_.signal);
  }

  if (const Process* command = before_.find(request_.command)) {
    entry_of(*command).is_app = true;
    exit_status_.assign(*command, Share::app);
    walk_from(*command, false);
    // A script's daemons are its jobs too. What is younger than the stop is a hook's.
    for (const Process* daemon : before_.children(before_.root())) {
      const bool is_job =
          orders_.visits.front().role == Role::script && daemon->age > now - request_.schedule.began + 10ms;
      if (is_job && daemon != command && daemon->idle_time != for_ever) exit_status_.assign(*daemon, Share::side);
    }
  }
  return std::exchange(orders_, {});
}

std::optional<Orders> StopPlan::step(Time now, const ProcessTree& tree) {
  now_ = now;
  tree_ = &tree;
  notice_changes();
  note_who_ignores();
  if (!tree.has_details() && (due() <= now || !next_round().empty())) return std::nullopt;

  for (const Process& process : tree.descendants()) {
    const auto found = entries_.find(process.id());
    if (found == entries_.end() || found->second.timer > now) continue;
    found->second.timer = never;
    on(Event::timer, process);
  }
  for (const Process* process : next_round()) on(Event::turn, *process);
  return std::exchange(orders_, {});
}

void StopPlan::notice_changes() {
  for (auto& [id, entry] : entries_) entry.alive = tree_->find(id) != nullptr;
  std::erase_if(entries_,
                [&](const auto& known) { return !known.second.alive && before_.find(known.first) == nullptr; });

  for (const Process& process : tree_->descendants()) {
    const auto found = entries_.find(process.id());
    if (found == entries_.end()) {
      if (process.parent == tree_->root().pid) queue_orphan(process);
      continue;
    }
    const Entry& entry = found->second;
    const Processes& jobs = tree_->children(process);
    if (process.parent != entry.parent) on(Event::orphaned, process);
    if (!entry.shell_name.empty() && process.name != entry.shell_name) on(Event::new_program, process);
    if (!jobs.empty() && entry.newest_job < jobs.back()->id()) on(Event::new_job, process);
  }
}

/// Jobs go first, then the launchers that they were looked for behind, and last those that read their output.
Processes StopPlan::next_round() const {
  bool someone_runs = false;
  Processes jobs;
  Processes scripts;
  Processes launchers;
  Processes readers;
  for (const auto& [id, entry] : entries_) {
    const Process* process = tree_->find(id);
    if (process == nullptr) continue;
    switch (entry.state) {
      case State::queued: (is_reader(*tree_, *process) ? readers : jobs).push_back(process); break;
      case State::suspended: scripts.push_back(process); break;
      case State::skipped: launchers.push_back(process); break;
      case State::waiting:
        if (entry.wait == Wait::reader) break;
        [[fallthrough]];
      case State::signalled: someone_runs = someone_runs || entry.is_app || !is_deaf(*tree_, *process);
    }
  }

  const bool hurried = now_ >= turn_by_ && !(jobs.empty() && readers.empty());
  if (someone_runs && !hurried) return {};
  if (!hurried && jobs.empty()) return !scripts.empty() ? scripts : !launchers.empty() ? launchers : readers;
  if (hurried) jobs.insert(jobs.end(), readers.begin(), readers.end());
  std::erase_if(jobs, [](const Process* job) { return is_settling(*job); });
  return hurried ? jobs : main_among(*tree_, jobs);
}

void StopPlan::note_who_ignores() {
  bool some_deaf = false;
  bool others = false;
  for (const Process& process : tree_->descendants()) {
    const bool reads = is_in(State::waiting, process) && entry_of(process).wait == Wait::reader;
    some_deaf = some_deaf || is_deaf(*tree_, process);
    others = others || !(is_deaf(*tree_, process) || (reads && !process.handled.has(SIGTERM)));
  }
  give_up_at_ = some_deaf && !others && app_gone() ? std::min(give_up_at_, now_ + leftover_time) : never;
}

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
    share_out(*process, role);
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

/// A launcher hands its share in the exit status on to its jobs, but for what only keeps the container up.
void StopPlan::share_out(const Process& process, Role role) {
  const Share share = exit_status_.share_of(process);
  if (share == Share::none || share == Share::behind_trap) return;
  const auto assign = [&](const Process* job, Share kind) {
    exit_status_.assign(*job, job->idle_time == for_ever ? Share::none : kind);
  };
  if (role == Role::trap) {
    for (const Process* service : services_behind(*tree_, process)) assign(service, Share::behind_trap);
  }
  if (!is_looked_through(role)) return;

  // A runner may yet fail in a later step. Only the outermost is seen to end.
  const bool runs_on =
      role == Role::wrapper && !is_in(State::signalled, process) && !is_in(State::skipped, tree_->parent(process));
  exit_status_.assign(process, runs_on ? Share::side : Share::none);
  for (const Process* job : tree_->children(process)) assign(job, process.is_shell() ? Share::side : Share::none);
  for (const Process* job : main_jobs(*tree_, process)) assign(job, share);
  if (role == Role::script && is_mid_work(*tree_, process)) exit_status_.note_cut_short();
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
  if (kill_at_ == never)
    entry.timer = std::max(now_ + leftover_time, entry.is_app ? request_.schedule.last_call : now_);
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
  if (end != never && entry.wait != Wait::launcher)
    end = std::min(end, entry.wait == Wait::reader ? kill_at_ - reader_margin : turn_by_);
  if (const std::string line = entry.explained || kill_at_ != never ? "" : explain(entry.wait, evidence);
      !line.empty()) {
    orders_.explanations.push_back(line);
    entry.explained = true;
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
  if (!entry_of(process).is_app && is_deaf(*tree_, process)) return;
  const std::string_view remedy = !entry_of(process).is_app ? "--leftover-timeout shortens that"
                                  : process.is_shell()      ? "a trap has to signal every job that it waits for"
                                                            : "if it needs longer, raise --deadline";
  orders_.explanations.push_back(fmt::format("waiting for {}, which has had its signal and has until the deadline; {}",
                                             describe(process), remedy));
}

StopPlan::Entry& StopPlan::enter(const Process& process, State state) {
  Entry& entry = entry_of(process);
  const Processes& jobs = tree_->children(process);
  entry.state = state;
  entry.timer = never;
  entry.since = now_;
  entry.parent = process.parent;
  entry.newest_job = jobs.empty() ? ProcessId() : jobs.back()->id();
  entry.shell_name = process.is_shell() ? process.name : "";
  return entry;
}

bool StopPlan::is_in(State state, const Process& process) const {
  const auto found = entries_.find(process.id());
  return found != entries_.end() && found->second.state == state;
}

void StopPlan::ended(Pid child, Ending ending) {
  exit_status_.ended(child, ending);
  if (const Process* process = before_.find(child)) entry_of(*process).alive = false;
}

void StopPlan::hurry(Time turn_by, Time kill_at) {
  turn_by_ = turn_by;
  kill_at_ = kill_at;
  for (auto& [id, entry] : entries_) {
    if (entry.state == State::waiting) entry.timer = std::min(entry.timer, turn_by);
  }
}

Time StopPlan::due() const {
  Time due = turn_by_ > now_ ? turn_by_ : never;
  for (const auto& [id, entry] : entries_) due = entry.alive ? std::min(due, entry.timer) : due;
  return due;
}

bool StopPlan::app_gone() const {
  return std::none_of(entries_.begin(), entries_.end(),
                      [](const auto& known) { return known.second.is_app && known.second.alive; });
}

}  // namespace drainit
