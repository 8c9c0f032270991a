#include "drainit/os/process_scanner.hpp"

#include <fcntl.h>

#include <array>
#include <ctime>
#include <unordered_map>

#include "drainit/core/choice.hpp"
#include "drainit/core/text.hpp"
#include "drainit/os/proc_files.hpp"
#include "drainit/os/process_details.hpp"

namespace drainit {
namespace {

constexpr Duration fork_time = 1s;  // A subshell older than this has handlers of its own.

std::optional<std::unordered_map<Pid, Process>> read_all_processes() {
  std::unordered_map<Pid, Process> all;
  bool complete = true;
  const auto read = [&](Pid pid, const char* /*name*/) {
    if (auto process = proc::read_stat(pid)) {
      all[pid] = std::move(*process);
    } else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {
      complete = false;  // To leave it out would be to say that it has ended.
    }
  };
  if (!proc::for_each_number(Fd{::open("/proc", O_RDONLY | O_CLOEXEC)}, read)) return std::nullopt;

  // A process whose parent went during the scan has a new one by now.
  for (auto& [pid, process] : all) {
    if (process.parent != 0 && !all.contains(process.parent)) read(pid, nullptr);
  }
  return complete ? std::optional(std::move(all)) : std::nullopt;
}

/// Tells launchers from programs. A shell that is starting a job shows signal masks that mean nothing: it blocks
/// signals around the fork, and the fork has its handlers until it runs a program.
void identify(Process& process, const Process& parent, std::size_t children, std::span<char> buffer) {
  const auto kind = [&] { return classify(proc::read_into(proc::open_file(process.pid, "cmdline"), buffer)); };
  if (children > 0) {
    process.kind = kind();
    if (!process.is_shell()) return;
  } else if (parent.is_shell() && process.name == parent.name && process.busy()) {
    if (process.age < fork_time) process.handled = {};
  } else if (!process.handled.has(SIGCHLD) || process.state == 'D' || !is_shell(kind())) {
    // Every shell handles SIGCHLD. To read the arguments of a process that is stuck in the kernel could block.
    return;
  }
  process.caught = process.handled;
  // If it moved on during the scan, the scan lacks its job.
  const Fd list = proc::open_file(process.pid, "task/" + std::to_string(process.pid) + "/children");
  process.in_motion = process.busy() || words(proc::read_into(list, buffer)).size() > children ||
                      proc::read_stat(process.pid).value_or(process).busy();
}

/// drainit, and then its descendants with each parent before its children.
std::vector<Process> descend(std::unordered_map<Pid, Process>& all, const std::set<Pid>& hidden) {
  std::unordered_map<Pid, std::vector<Process*>> children;
  for (auto& [pid, process] : all) {
    if (!hidden.contains(pid) && !hidden.contains(process.session)) children[process.parent].push_back(&process);
  }

  timespec boot{};
  ::clock_gettime(CLOCK_BOOTTIME, &boot);
  const Duration uptime = std::chrono::seconds(boot.tv_sec) + std::chrono::nanoseconds(boot.tv_nsec);
  const Duration tick = Duration(1s) / ::sysconf(_SC_CLK_TCK);

  std::array<char, 4096> buffer{};
  std::vector<Process> processes{all.at(::getpid())};
  std::vector<std::size_t> parents{0};
  for (std::size_t at = 0; at < processes.size(); ++at) {
    Process& process = processes[at];
    process.age = uptime - tick * static_cast<Duration::rep>(process.started);
    if (process.stopped())
      process.pending = parse_pending(proc::read_into(proc::open_file(process.pid, "status"), buffer));
    const auto below = children.extract(process.pid);
    if (at > 0) identify(process, processes[parents[at]], below ? below.mapped().size() : 0, buffer);
    if (!below) continue;
    for (Process* child : below.mapped()) processes.push_back(std::move(*child));
    parents.resize(processes.size(), at);
  }
  return processes;
}

}  // namespace

std::optional<ProcessTree> ProcessScanner::scan(Detail detail, int signal) const noexcept try {
  auto all = proc::usable() ? read_all_processes() : std::nullopt;
  if (!all) return std::nullopt;
  std::vector<Process> processes = descend(*all, hidden_);

  if (detail == Detail::to_choose) {
    detail = needs_descriptors(std::span(processes).subspan(1), signal) ? Detail::sockets : Detail::names;
  }
  if (detail == Detail::pipes) read_inputs(processes);
  if (detail == Detail::sockets) read_descriptors(processes, *settings_);
  return ProcessTree(std::move(processes));
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace drainit
