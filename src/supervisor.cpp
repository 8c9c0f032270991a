#include "drainit/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <boost/asio/posix/basic_stream_descriptor.hpp>

#include "drainit/forwarder.hpp"
#include "drainit/net/probe_server.hpp"
#include "drainit/net/relay.hpp"
#include "drainit/os/hooks.hpp"
#include "drainit/os/log.hpp"
#include "drainit/os/signal_queue.hpp"
#include "drainit/os/spawn.hpp"
#include "drainit/os/terminal.hpp"
#include "drainit/report.hpp"
#include "drainit/stopper.hpp"

namespace drainit {
namespace {

constexpr int killed_status = 128 + SIGKILL;

// Three for the loop, two to read /proc and one for the terminal.
constexpr std::size_t essential_descriptors = 6;
// Connections never take the descriptors that signals, /proc and hooks need.
constexpr std::size_t reserved_descriptors = 32;
constexpr std::size_t most_probe_connections = 512;

/// Everything that can fail for a reason that the user must fix, done before the command starts.
struct Prepared {
  explicit Prepared(const Settings& settings) : signals(open_signal_queue()) {
    if (settings.ready_port.port != 0) probe_port = bind_port(settings.ready_port, "--ready-port");
    for (const RelaySpec& relay : settings.relays) relay_ports.push_back(bind_port(relay.listen, "--relay"));
    require_descriptors(essential_descriptors);
  }

  [[nodiscard]] std::vector<int> descriptors() const {
    std::vector<int> all{signals.get(), probe_port.fd.get()};
    for (const BoundPort& port : relay_ports) all.push_back(port.fd.get());
    return all;
  }

  Fd signals;
  BoundPort probe_port;
  std::vector<BoundPort> relay_ports;
};

/// Feeds events to the lifecycle, and carries out each phase that it enters.
class Supervisor {
public:
  Supervisor(const Settings& settings, Pid command, Prepared prepared)
      : settings_(settings),
        command_(command),
        lifecycle_(settings.timing),
        census_(settings.app_ports()),
        terminal_(command, census_),
        hooks_(settings, census_),
        forwarder_(command, settings.aim, census_),
        stopper_(command, census_, [this] { reap_children(); }),
        report_(settings.timing.deadline),
        signals_(loop_.context().get_executor(), prepared.signals.release()) {
    if (!prepared.probe_port.fd && prepared.relay_ports.empty()) return;
    const std::size_t reserved = reserved_descriptors + prepared.relay_ports.size();
    const std::size_t spare = std::max(raise_descriptor_limit(), reserved + 4) - reserved;
    const std::size_t for_probes = std::min(spare / 4 + 1, most_probe_connections);
    if (prepared.probe_port.fd) probes_.emplace(loop_, std::move(prepared.probe_port), settings, census_, for_probes);
    if (!prepared.relay_ports.empty()) {
      relay_.emplace(loop_, settings.relays, std::move(prepared.relay_ports), (spare - for_probes) / 2);
    }
  }

  int run() {
    while (lifecycle_.phase() != Phase::done) {
      attempt([&] { await_signals(); });
      // With no memory to wait for signals, look for them now and then.
      if (!awaiting_signals_) read_signals();
      attempt([&] { loop_.run_one(next_due()); });
      if (reaped_ == Reaped::more_to_reap) attempt([&] { reap_children(); });
      if (lifecycle_.stop_requested() || stopper_.command_ending()) advance();
    }
    return leave();
  }

private:
  /// Once the command runs, nothing is fatal. What throws here is a lack of memory or descriptors.
  template <class Step>
  static void attempt(Step step) noexcept {
    try {
      step();
    } catch (const std::exception& error) {
      log::debug("error", "{}", error.what());
    }
  }

  [[nodiscard]] Facts facts() const {
    const bool descendants = reaped_ != Reaped::all_gone;
    const auto& ending = stopper_.command_ending();
    // A launcher that dies of the stop signal, sent to its whole group by someone else, leaves its app behind.
    const bool ended_by_itself = ending && lifecycle_.phase() <= Phase::draining && ending->signal != received_;
    return {.command_ended = ending.has_value(),
            .app_gone = !descendants || ended_by_itself || stopper_.app_gone(),
            .descendants = descendants,
            .hooks_running = hooks_.running(),
            .undelivered = relay_ && relay_->has_connections(),
            .relay_quiet_since = relay_ ? relay_->quiet_since() : long_ago};
  }

  [[nodiscard]] Time next_due() const {
    if (reaped_ == Reaped::more_to_reap) return long_ago;
    const Time retry = awaiting_signals_ ? never : Clock::now() + 10ms;
    return std::min({retry, lifecycle_.due(facts()), stopper_.due(), hooks_.due()});
  }

  void advance() {
    while (const auto phase = lifecycle_.advance(Clock::now(), facts())) {
      report_.entered(*phase, Clock::now());
      enter(*phase);
    }
    attempt([&] { hooks_.tick(Clock::now()); });
    attempt([&] { stopper_.tick(Clock::now()); });
  }

  void enter(Phase phase) {
    if (probes_) attempt([&] { probes_->set_phase(phase); });
    if (relay_ && phase > Phase::draining) attempt([&] { relay_->close(); });
    attempt([&] {
      switch (phase) {
        case Phase::draining: return begin_drain();
        case Phase::stopping: return begin_stop();
        case Phase::sweeping: return stopper_.sweep(lifecycle_.stop_requested());
        case Phase::killing: return begin_kill();
        case Phase::finishing: return begin_finish();
        case Phase::closing:
          stopper_.kill();
          return hooks_.cancel();
        case Phase::running:
        case Phase::done: return;
      }
    });
  }

  void begin_drain() {
    if (relay_) relay_->drain();
    report_.draining(received_, from_keyboard_, lifecycle_.delay());
    if (settings_.drain_signal != 0) forwarder_.forward(settings_.drain_signal, !stopper_.command_ending());
    hooks_.run_drain_hooks(received_, lifecycle_.limit());
  }

  void begin_stop() {
    attempt([&] { hooks_.cancel(); });
    const bool whole_group = settings_.aim == Aim::group;
    const bool has_signal = stopper_.command_ending() && terminal_.command_was_interrupted();
    stopper_.stop({.command = command_,
                   .signal = settings_.stop_signal != 0 ? settings_.stop_signal : settings_.rewritten(received_),
                   .deadline = lifecycle_.deadline(),
                   .command_only = settings_.aim == Aim::child,
                   .group_has_signal = whole_group || has_signal,
                   .since_request = Clock::now() - requested_},
                  whole_group && !has_signal);
  }

  void begin_kill() {
    const bool app_remains = stopper_.app_remains();
    if (app_remains) status_ = killed_status;
    killed_ = true;
    const auto victims = census_.take(Census::Detail::names);
    stopper_.kill();
    hooks_.cancel();
    report_.killing(victims, app_remains, Clock::now() >= lifecycle_.deadline());
  }

  void begin_finish() {
    stopper_.rest();
    if (relay_) relay_->finish();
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
      const auto traffic = relay_ ? std::optional(relay_->abandon()) : std::nullopt;
      report_.summary(status(), hooks_.failures(), traffic, reaped_ != Reaped::all_gone);
    });
    log::flush();
    if (from_keyboard_ && status() == 128 + SIGINT) die_of_interrupt(terminal_.command_was_interrupted());
    return status();
  }

  void await_signals() {
    if (awaiting_signals_) return;
    signals_.async_wait(decltype(signals_)::wait_read, [this](ErrorCode /*error*/) {
      awaiting_signals_ = false;
      read_signals();
    });
    awaiting_signals_ = true;
  }

  void read_signals() {
    std::array<signalfd_siginfo, 16> batch;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    const ssize_t size = ::read(signals_.native_handle(), batch.data(), sizeof batch);
    for (const auto& info : std::span(batch).first(size > 0 ? static_cast<std::size_t>(size) / sizeof batch[0] : 0)) {
      attempt([&] { on_signal(info); });
    }
  }

  void on_signal(const signalfd_siginfo& info) {
    const auto signal = static_cast<int>(info.ssi_signo);
    const bool from_kernel = info.ssi_code == SI_KERNEL;
    const bool from_keyboard = from_kernel && signal == SIGINT;
    if (signal == SIGCHLD) return reap_children();
    // drainit's own log can cause these.
    if ((signal == SIGPIPE || signal == SIGXFSZ) && static_cast<Pid>(info.ssi_pid) == ::getpid()) return;
    if (settings_.rewritten(signal) == 0 || (from_keyboard && inherited_as_ignored(SIGINT))) return;

    if (settings_.drain_on.has(signal)) return request_stop(signal, from_keyboard);
    if (settings_.rewritten(signal) == signal && terminal_.on_signal(signal, from_kernel, may_suspend())) return;
    forwarder_.forward(settings_.rewritten(signal), !stopper_.command_ending());
  }

  void request_stop(int signal, bool from_keyboard) {
    const bool first = !lifecycle_.stop_requested();
    if (first) {
      received_ = signal;
      from_keyboard_ = from_keyboard;
      requested_ = Clock::now();
    }
    lifecycle_.request_stop(first ? requested_ : Clock::now(), from_keyboard);
    if (!first && from_keyboard) Report::hurried(lifecycle_.phase());
  }

  void reap_children() {
    const ChildEvents events{
        .ended = [this](Pid child, Ending ending) { attempt([&] { on_child_ended(child, ending); }); },
        .stopped = [this](Pid child, int signal) { terminal_.on_child_stopped(child, signal, may_suspend()); }};
    const Phase phase = lifecycle_.phase();
    reaped_ = reap(events, phase == Phase::killing || phase == Phase::closing);
  }

  void on_child_ended(Pid child, Ending ending) {
    const bool is_command = child == command_ && !stopper_.command_ending();
    stopper_.on_child_ended(child, ending);
    const bool is_helper = terminal_.on_child_ended(child, ending) || hooks_.on_child_ended(child, ending);
    if (is_command && terminal_.command_was_interrupted() && !lifecycle_.stop_requested()) request_stop(SIGINT, true);
    if (settings_.warn_on_reap && !is_command && !is_helper) log::warning("reaped", "reaped orphan with pid {}", child);
  }

  /// A stop that has begun must not be suspended, or its deadline would not hold.
  [[nodiscard]] bool may_suspend() const { return lifecycle_.phase() == Phase::running && !lifecycle_.stop_requested(); }

  const Settings& settings_;
  Loop loop_;
  Pid command_;
  Lifecycle lifecycle_;
  Census census_;
  Terminal terminal_;
  Hooks hooks_;
  Forwarder forwarder_;
  Stopper stopper_;
  Report report_;
  asio::posix::basic_stream_descriptor<asio::io_context::executor_type> signals_;
  std::optional<ProbeServer> probes_;
  std::optional<Relay> relay_;

  Reaped reaped_ = Reaped::some_remain;
  bool awaiting_signals_ = false;
  int received_ = 0;
  Time requested_{};
  bool from_keyboard_ = false;
  bool killed_ = false;
  std::optional<int> status_;
};

}  // namespace

int supervise(const Settings& settings) {
  Prepared prepared(settings);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (settings.parent_death_signal != 0) ::prctl(PR_SET_PDEATHSIG, settings.parent_death_signal);

  const Pid command = spawn_command(settings.command);

  // What drainit inherited is the command's now. A copy here would hide from a peer that the app has closed it.
  close_all_except(prepared.descriptors());
  Supervisor supervisor(settings, command, std::move(prepared));
  [[maybe_unused]] const int ignored = ::chdir("/");
  return supervisor.run();
}

}  // namespace drainit
