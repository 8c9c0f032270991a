#include "drainit/run/stopper.hpp"

#include "drainit/core/attempt.hpp"
#include "drainit/os/log.hpp"
#include "drainit/run/report.hpp"

namespace drainit {
namespace {

constexpr Duration rest_time = 200ms;
constexpr Duration rest_interval = 1ms;
constexpr Duration sweep_interval = 25ms;
constexpr Duration kill_interval = 5ms;

void log_signalled(std::string_view event, std::string_view what, int signal, const std::vector<std::string>& names) {
  log::write(LogLevel::info, event, fmt::format("{}: SIG{} to {}", what, signal_name(signal), joined(names)),
             {{"signal", signal_name(signal)}, {"processes", names}});
}

}  // namespace

void Stopper::stop(const AppStop::Order& order, bool signal_whole_group) {
  order_ = order;
  signal_whole_group_ = signal_whole_group;
  rest_signalled_ = order.group_has_signal;
  const Time now = Clock::now();
  patient_until_ = order.command_only ? now : now + std::min(rest_time, (order.deadline - now) / 4);
  begin_stop(now);
}

/// A shell in motion would mislead the rules, so this comes round again until the shells are at rest.
void Stopper::begin_stop(Time now) {
  task_ = Task::begin_stop;
  due_ = now + rest_interval;
  auto tree = scanner_->scan(ProcessScanner::Detail::to_choose, order_.signal);
  reap_();
  if (tree && now < patient_until_ && !at_rest(*tree)) return;

  task_ = Task::stop;
  due_ = never;
  if (tree) attempt([&] { app_stop_.emplace(std::move(*tree), order_, Clock::now()); });
  if (app_stop_ && command_ending_) app_stop_->ended(command_, *command_ending_, true);
  if (app_stop_) attempt([&] { follow_endings(); });

  if (signal_whole_group_) signal_group(command_, order_.signal);
  if (app_stop_) {
    if (const auto interval = app_stop_->poll_interval()) due_ = Clock::now() + *interval;
    carry_out(true);
    return;
  }
  if (command_ending_) {
    signal_the_rest_blindly();
  } else if (!order_.group_has_signal) {
    signal_child(command_, order_.signal);
    signal_child(command_, SIGCONT);
  }
  log_signalled("stopping", "stopping", order_.signal,
                {"the command (cannot read /proc to look for the app behind it)"});
}

void Stopper::sweep(bool announce) {
  task_ = Task::sweep;
  due_ = long_ago;
  announce_ = announce;
  swept_from_ = Clock::now();
}

void Stopper::kill() {
  task_ = Task::kill;
  tick(due_ = Clock::now());
}

void Stopper::rest() {
  task_ = Task::none;
  due_ = never;
}

void Stopper::on_child_ended(Pid child, Ending ending) {
  if (child == command_ && !command_ending_) command_ending_ = ending;
  if (app_stop_) {
    if (app_stop_->ended(child, ending, true) && task_ == Task::stop) due_ = long_ago;
  } else if (child == command_ && task_ == Task::stop) {
    signal_the_rest_blindly();
  }
}

void Stopper::tick(Time now) {
  if (now < due_) return;
  if (task_ == Task::begin_stop) return begin_stop(now);
  due_ = now + sweep_interval;  // Stands if the step throws.
  std::optional<Duration> interval;
  if (task_ == Task::stop) {
    step_stop(now);
    interval = app_stop_->poll_interval();
  } else if (task_ == Task::sweep) {
    step_sweep(now);
    interval = sweep_interval;
  } else if (task_ == Task::kill) {
    kill_descendants(command_, *scanner_);
    interval = kill_interval;
  }
  // Snapshots of a large tree take a while, and must not crowd out the rest of the loop.
  const Duration cost = Clock::now() - now;
  due_ = interval ? now + std::max(*interval, (task_ == Task::kill ? 1 : 4) * cost) : never;
}

void Stopper::step_stop(Time now) {
  const auto tree =
      scanner_->scan(app_stop_->needs_sockets(now) ? ProcessScanner::Detail::sockets : ProcessScanner::Detail::names);
  // After the snapshot, so that the ending of whoever is missing from it is known.
  reap_();
  collect_endings();
  if (tree) {
    app_stop_->step(now, *tree);
  } else {
    app_stop_->step_blind();
  }
  follow_endings();
  carry_out(false);
}

void Stopper::step_sweep(Time now) {
  const auto tree = scanner_->scan(ProcessScanner::Detail::pipes);
  if (!tree) return signal_the_rest_blindly();
  if (!sweep_ && app_stop_) sweep_.emplace(swept_from_, app_stop_->told(), app_stop_->wrappers());
  if (!sweep_) sweep_.emplace(swept_from_, std::set<ProcessId>{}, std::set<ProcessId>{});

  Processes told;
  for (const Delivery& delivery : sweep_->step(now, *tree)) {
    if (deliver(delivery) && delivery.signal == SIGTERM) told.push_back(tree->find(delivery.to));
  }
  rest_signalled_ = true;
  if (announce_ && !told.empty()) log_signalled("sweeping", "the app is gone", SIGTERM, describe(told));
}

void Stopper::carry_out(bool first) {
  std::set<ProcessId> sent;
  for (const Delivery& delivery : app_stop_->take_deliveries()) {
    if (deliver(delivery) && delivery.signal != SIGCONT) sent.insert(delivery.to);
  }

  const std::vector<Choice> choices = app_stop_->take_choices();
  if (first) log_tree(app_stop_->tree(), choices);
  Processes signalled;
  for (const Choice& choice : choices) {
    const bool is_target = choice.role == Role::app || choice.role == Role::trap;
    if (is_target && (first || sent.contains(choice.process->id()))) signalled.push_back(choice.process);
  }
  if (!signalled.empty()) log_signalled("stopping", "stopping", order_.signal, describe(signalled));
}

void Stopper::signal_the_rest_blindly() {
  if (!std::exchange(rest_signalled_, true)) signal_blindly(command_, SIGTERM);
}

void Stopper::follow_endings() {
  for (const Process* process : app_stop_->unaccounted()) {
    if (process->parent != app_stop_->tree().root().pid) spy_.follow(*process);
  }
}

void Stopper::collect_endings() {
  for (const Process* process : app_stop_->unaccounted()) {
    if (const auto ending = spy_.ending_of(process->pid)) app_stop_->ended(process->pid, *ending, false);
  }
}

std::optional<int> Stopper::status() {
  if (app_stop_) {
    collect_endings();
    if (const auto status = app_stop_->status()) return status;
  }
  return command_ending_ ? std::optional(command_ending_->status()) : std::nullopt;
}

}  // namespace drainit
