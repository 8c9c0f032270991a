#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "drainit/core/program_kind.hpp"
#include "drainit/core/signals.hpp"
#include "drainit/core/time.hpp"

namespace drainit {

using Pid = int;

/// A pid alone is not enough: the kernel reuses it.
struct ProcessId {
  Pid pid = 0;
  std::uint64_t started = 0;

  bool operator==(const ProcessId&) const = default;
  bool operator<(const ProcessId& other) const { return std::pair(pid, started) < std::pair(other.pid, other.started); }
};

/// What the kernel showed of one live process.
struct Process {
  Pid pid = 0;
  Pid parent = 0;
  Pid group = 0;
  Pid session = 0;
  std::uint64_t started = 0;  ///< In clock ticks since boot.
  Duration age{};
  char state = 'S';
  std::string name;
  ProgramKind kind = ProgramKind::ordinary;  ///< Set only for processes that have children.
  SignalSet handled;
  SignalSet caught;  ///< Handled, or blocked so as to be taken with signalfd or sigwait.
  SignalSet ignored;
  SignalSet pending;       ///< Set only for stopped processes.
  bool in_motion = false;  ///< A shell between two jobs, or its fork on the way to becoming one.

  // The rest comes from its descriptors, which cost more to read and are left out where no rule needs them.
  std::string input;               ///< As /proc names it: "pipe:[7]", "/dev/null".
  bool marked_background = false;  ///< It bears one of the marks that a shell leaves on `job &`.
  std::string output;
  std::string errors;
  bool listens = false;  ///< On a TCP port.
  bool serves = false;   ///< Holds a client from outside the tree, or listens on a port that an option names.

  [[nodiscard]] ProcessId id() const { return {pid, started}; }
  [[nodiscard]] bool older_than(const Process& other) const {
    return std::pair(started, pid) < std::pair(other.started, other.pid);
  }
  [[nodiscard]] bool stopped() const { return state == 'T'; }
  [[nodiscard]] bool busy() const { return state == 'R' || state == 'D'; }
  [[nodiscard]] bool is_shell() const { return drainit::is_shell(kind); }
};

using Processes = std::vector<const Process*>;

/// A signal that a rule wants sent.
struct Delivery {
  ProcessId to;
  int signal = 0;

  bool operator==(const Delivery&) const = default;
};

/// A snapshot of drainit and its descendants. Building one is linear, and so is any walk over it.
class ProcessTree {
public:
  /// What holds for a job, which is a process together with everything below it.
  struct Job {
    bool listens = false;
    bool serves = false;
    bool cares = false;  ///< It listens, or handles SIGTERM somewhere that no launcher hides.
  };

  /// `processes` starts with drainit itself, and lists each parent before its children.
  explicit ProcessTree(std::vector<Process> processes);
  ProcessTree(ProcessTree&&) = default;
  ProcessTree& operator=(ProcessTree&&) = default;
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;
  ~ProcessTree() = default;

  [[nodiscard]] const Process& root() const { return processes_.front(); }
  [[nodiscard]] std::span<const Process> descendants() const { return std::span(processes_).subspan(1); }
  [[nodiscard]] const Process* find(Pid pid) const;
  [[nodiscard]] const Process* find(ProcessId id) const;
  /// Oldest first.
  [[nodiscard]] const Processes& children(const Process& process) const { return children_[index(process)]; }
  [[nodiscard]] const Job& job(const Process& process) const { return jobs_[index(process)]; }

  /// Whether its stdin is a pipe of its own, rather than one that it inherited.
  [[nodiscard]] bool reads_pipe(const Process& process) const;
  /// Whether its stdin is the stdout or stderr of another process here, as with `app | tee`.
  [[nodiscard]] bool reads_output(const Process& process) const;

private:
  [[nodiscard]] std::size_t index(const Process& process) const {
    return static_cast<std::size_t>(&process - processes_.data());
  }
  [[nodiscard]] bool has_own_input(const Process& process) const;

  std::vector<Process> processes_;
  std::vector<Processes> children_;
  std::vector<Job> jobs_;
  std::unordered_map<Pid, const Process*> by_pid_;
  std::unordered_set<std::string_view> outputs_;
};

}  // namespace drainit
