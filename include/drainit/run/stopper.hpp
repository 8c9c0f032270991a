#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "drainit/core/app_stop.hpp"
#include "drainit/core/sweep.hpp"
#include "drainit/os/descendants.hpp"
#include "drainit/os/process_scanner.hpp"

namespace drainit {

/// Carries out the stopping, sweeping and killing phases: it takes the snapshots that the rules need, and sends the
/// signals that they ask for. Without /proc it falls back on the command and its process group.
class Stopper {
public:
  /// `reap` collects ended children, and reports them to `on_child_ended`.
  Stopper(Pid command, const ProcessScanner& scanner, std::function<void()> reap)
      : command_(command), scanner_(&scanner), reap_(std::move(reap)) {}

  void stop(const AppStop::Order& order, bool signal_whole_group);
  void sweep(bool announce);
  void kill();
  void rest();

  void on_child_ended(Pid child, Ending ending);
  void tick(Time now);
  [[nodiscard]] Time due() const { return due_; }

  /// Whether the app is known to be gone, though other descendants may remain.
  [[nodiscard]] bool app_gone() const { return app_stop_ && app_stop_->app_gone(); }
  /// Whether the app is known to be there still.
  [[nodiscard]] bool app_remains() const { return app_stop_ ? !app_stop_->app_gone() : !command_ending_; }
  [[nodiscard]] const std::optional<Ending>& command_ending() const { return command_ending_; }
  /// The app's exit status, or else the command's.
  std::optional<int> status();

private:
  enum class Task { none, begin_stop, stop, sweep, kill };

  void begin_stop(Time now);
  void step_stop(Time now);
  void step_sweep(Time now);
  void carry_out(bool first);
  void signal_the_rest_blindly();
  void follow_endings();
  void collect_endings();

  Pid command_;
  const ProcessScanner* scanner_;
  std::function<void()> reap_;
  Task task_ = Task::none;
  Time due_ = never;
  Time swept_from_{};
  AppStop::Order order_;
  Time patient_until_{};
  std::optional<Ending> command_ending_;
  std::optional<AppStop> app_stop_;
  std::optional<Sweep> sweep_;
  EndingSpy spy_;
  bool signal_whole_group_ = false;
  bool rest_signalled_ = false;
  bool announce_ = false;
};

}  // namespace drainit
