#include "drainit/run/supervisor.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "drainit/core/attempt.hpp"
#include "drainit/net/network.hpp"
#include "drainit/os/hooks.hpp"
#include "drainit/os/log.hpp"
#include "drainit/os/signal_queue.hpp"
#include "drainit/os/spawn.hpp"
#include "drainit/os/terminal.hpp"
#include "drainit/run/forwarder.hpp"
#include "drainit/run/report.hpp"
#include "drainit/run/stopper.hpp"

namespace drainit {
namespace {

constexpr int killed_status = 128 + SIGKILL;
constexpr int signals_per_turn = 64;
// Three for Asio, two to read /proc and one for the terminal.
constexpr std::size_t essential_descriptors = 6;

/// The event loop. It feeds events to the lifecycle, and carries out each phase that the lifecycle enters.
class Supervisor {
public:
  Supervisor(const Settings& settings, Pid command, Network* network)
      : settings_(settings),
        command_(command),
        network_(network),
        lifecycle_(settings.timing),
        scanner_(settings),
        terminal_(command, scanner_),
        hooks_(settings, scanner_),
        forwarder_(command, settings.aim, scanner_),
        stopper_(command, scanner_, [this] { reap_children(); }),
        report_(settings.timing.deadline) {
    if (network_ != nullptr) network_->start(scanner_);
  }

  int run() {
    while (lifecycle_.phase() != Phase::done) {
      wait_until(next_due());
      if (reaped_ == Reaped::more_to_reap) reap_children();
      if (lifecycle_.stop_requested() || stopper_.command_ending()) advance();
    }
    return leave();
  }

private:
  [[nodiscard]] Time next_due() const {
    if (reaped_ == Reaped::more_to_reap) return long_ago;
    return std::min({lifecycle_.due(facts()), stopper_.due(), hooks_.due()});
  }

  void wait_until(Time until) {
    if (network_ == nullptr) {
      handle_signal(until);
    } else if (network_->serve(until)) {
      for (int count = 0; count < signals_per_turn && handle_signal(long_ago);) ++count;
    }
  }

  [[nodiscard]] Facts facts() const {
    const bool descendants = reaped_ != Reaped::all_gone;
    const auto& ending = stopper_.command_ending();
    // A launcher that dies of the stop signal, sent by someone else, leaves its app behind.
    const bool ended_by_itself = ending && lifecycle_.phase() <= Phase::draining && ending->signal != received_;
    Facts facts{.command_ended = ending.has_value(),
                .app_gone = !descendants || ended_by_itself || stopper_.app_gone(),
                .descendants = descendants,
                .hooks_running = hooks_.running()};
    if (network_ != nullptr) network_->describe(facts);
    return facts;
  }

  void advance() {
    while (const auto phase = lifecycle_.advance(Clock::now(), facts())) {
      report_.entered(*phase, Clock::now());
      if (network_ != nullptr) network_->enter(*phase, lifecycle_.schedule());
      attempt([&] { enter(*phase); });
    }
    attempt([&] { hooks_.tick(Clock::now()); });
    attempt([&] { stopper_.tick(Clock::now()); });
  }

  void enter(Phase phase) {
    switch (phase) {
      case Phase::draining: return begin_drain();
      case Phase::stopping: return begin_stop();
      case Phase::sweeping: return stopper_.sweep(lifecycle_.stop_requested());
      case Phase::killing: return begin_kill();
      case Phase::finishing: return begin_finish();
      case Phase::closing: stopper_.kill(); [[fallthrough]];
      case Phase::done: return hooks_.cancel();
      case Phase::running: return;
    }
  }

  void begin_drain() {
    attempt([&] { report_.draining(received_, from_keyboard_, lifecycle_.delay()); });
    if (settings_.drain_signal != 0) forwarder_.forward(settings_.drain_signal, !stopper_.command_ending());
    hooks_.run_drain_hooks(received_, lifecycle_.limit());
  }

  void begin_stop() {
    attempt([&] { hooks_.cancel(); });
    const bool whole_group = settings_.aim == Aim::group;
    const bool has_signal = terminal_.command_was_interrupted();
    stopper_.stop({.command = command_,
                   .signal = settings_.stop_signal != 0 ? settings_.stop_signal : settings_.rewritten(received_),
                   .deadline = lifecycle_.deadline(),
                   .command_only = settings_.aim == Aim::child,
                   .group_has_signal = whole_group || has_signal,
                   .from_keyboard = from_keyboard_,
                   .since_request = Clock::now() - requested_},
                  whole_group && !has_signal);
  }

  void begin_kill() {
    const bool app_remains = stopper_.app_remains();
    if (app_remains) status_ = killed_status;
    killed_ = true;
    const auto victims = scanner_.unfiltered().scan(ProcessScanner::Detail::names);
    stopper_.kill();
    hooks_.cancel();
    report_.killing(victims, app_remains, Clock::now() >= lifecycle_.deadline());
  }

  void begin_finish() {
    stopper_.rest();
    hooks_.run_exit_hooks(received_, status(), lifecycle_.limit());
    if (hooks_.running()) reaped_ = Reaped::some_remain;
  }

  int status() {
    if (!status_) {
      const auto& ending = stopper_.command_ending();
      status_ = ending ? ending->status() : killed_status;
      attempt([&] { status_ = stopper_.status().value_or(*status_); });
    }
    return settings_.success_codes.test(static_cast<std::size_t>(*status_)) ? 0 : *status_;
  }

  int leave() {
    const auto& ending = stopper_.command_ending();
    terminal_.release(killed_ || !ending || ending->status() > 128);
    attempt([&] {
      const auto traffic = network_ != nullptr ? network_->abandon() : std::nullopt;
      report_.summary(status(), hooks_.failures(), traffic, reaped_ != Reaped::all_gone);
    });
    log::flush();
    if (from_keyboard_ && status() == 128 + SIGINT) die_of_interrupt(terminal_.command_was_interrupted());
    return status();
  }

  /// Returns whether one came by `until`.
  bool handle_signal(Time until) {
    const auto signal = take_signal(until);
    if (signal) attempt([&] { on_signal(*signal); });
    return signal.has_value();
  }

  void on_signal(const Signal& signal) {
    if (signal.number == SIGCHLD) return reap_children();
    const bool from_keyboard = signal.from_kernel && signal.number == SIGINT;
    const int rewritten = settings_.rewritten(signal.number);
    if (rewritten == 0 || (from_keyboard && inherited_as_ignored(SIGINT))) return;

    if (settings_.drain_on.has(signal.number)) return request_stop(signal.number, from_keyboard);
    if (rewritten == signal.number && terminal_.on_signal(signal.number, signal.from_kernel, may_suspend())) return;
    forwarder_.forward(rewritten, !stopper_.command_ending());
  }

  void request_stop(int signal, bool from_keyboard) {
    const bool first = !lifecycle_.stop_requested();
    const Time now = Clock::now();
    lifecycle_.request_stop(now, from_keyboard);
    if (first) {
      received_ = signal;
      from_keyboard_ = from_keyboard;
      requested_ = now;
    } else if (from_keyboard) {
      Report::hurried(lifecycle_.phase());
    }
  }

  void reap_children() {
    const Phase phase = lifecycle_.phase();
    reaped_ = reap(child_events_, phase == Phase::killing || phase == Phase::closing);
  }

  void on_child_ended(Pid child, Ending ending) {
    const bool is_command = child == command_ && !stopper_.command_ending();
    stopper_.on_child_ended(child, ending);
    const bool is_helper = terminal_.on_child_ended(child, ending) || hooks_.on_child_ended(child, ending);
    if (is_command && terminal_.command_was_interrupted() && !lifecycle_.stop_requested()) request_stop(SIGINT, true);
    if (settings_.warn_on_reap && !is_command && !is_helper) log::warning("reaped", "reaped orphan with pid {}", child);
  }

  /// A stop that has begun must not be suspended, or its deadline would not hold.
  [[nodiscard]] bool may_suspend() const {
    return lifecycle_.phase() == Phase::running && !lifecycle_.stop_requested();
  }

  const Settings& settings_;
  Pid command_;
  Network* network_;
  Lifecycle lifecycle_;
  ProcessScanner scanner_;
  Terminal terminal_;
  Hooks hooks_;
  Forwarder forwarder_;
  Stopper stopper_;
  Report report_;
  ChildEvents child_events_{
      .ended = [this](Pid child, Ending ending) { attempt([&] { on_child_ended(child, ending); }); },
      .stopped = [this](Pid child, int signal) { terminal_.on_child_stopped(child, signal, may_suspend()); }};

  Reaped reaped_ = Reaped::some_remain;
  int received_ = 0;  ///< The signal that began the stop.
  Time requested_{};
  bool from_keyboard_ = false;
  bool killed_ = false;
  std::optional<int> status_;
};

}  // namespace

int supervise(const Settings& settings) {
  std::optional<Network> network;
  if (settings.ready_port.port != 0 || !settings.relays.empty()) network.emplace(settings);
  require_descriptors(essential_descriptors);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (settings.parent_death_signal != 0) ::prctl(PR_SET_PDEATHSIG, settings.parent_death_signal);

  const Pid command = spawn_command(settings.command);

  // What drainit inherited is the command's now. A copy here would hide from a peer that the app has closed it.
  close_all_except(network ? network->descriptors() : std::vector<int>());
  Supervisor supervisor(settings, command, network ? &*network : nullptr);
  [[maybe_unused]] const int ignored = ::chdir("/");
  return supervisor.run();
}

}  // namespace drainit
