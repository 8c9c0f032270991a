#include "drainit/stop/plan.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "drainit/stop/jobs.hpp"

namespace drainit {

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

Orders StopPlan::begin(Time now, Time scanned) {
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
          orders_.visits.front().role == Role::script && daemon->age > scanned - request_.schedule.began + 10ms;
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
