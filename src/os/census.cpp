#include "drainit/os/census.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <unordered_map>

#include "drainit/core/choice.hpp"
#include "drainit/os/proc_files.hpp"

namespace drainit {
namespace {

constexpr std::size_t longest_pipeline = 8;

using Owners = std::unordered_multimap<std::uint64_t, Process*>;  // By socket inode.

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
  for (std::size_t at = 0; at < processes.size(); ++at) {
    Process& process = processes[at];
    process.age = uptime - tick * static_cast<Duration::rep>(process.started);
    if (process.stopped()) process.pending = parse_pending(proc::read_into(proc::open_file(process.pid, "status"), buffer));
    const auto below = children.extract(process.pid);
    if (!below) continue;
    if (at > 0) process.kind = classify(proc::read_into(proc::open_file(process.pid, "cmdline"), buffer));
    for (Process* child : below.mapped()) processes.push_back(std::move(*child));
  }
  return processes;
}

/// Marks who holds a connection from a client outside the tree. That tells an app from a proxy that it talks through.
void mark_servers(const Owners& owners, const std::set<Port>& listening_ports) {
  std::vector<TcpSocket> inbound;
  std::set<Port> outbound_ports;
  proc::for_each_tcp_socket(proc::Sockets::all, [&](const TcpSocket& socket) {
    if (socket.listening || !owners.contains(socket.inode)) return;
    if (listening_ports.contains(socket.local_port)) {
      inbound.push_back(socket);
    } else {
      outbound_ports.insert(socket.local_port);
    }
  });
  for (const TcpSocket& socket : inbound) {
    if (!outbound_ports.contains(socket.remote_port)) owners.find(socket.inode)->second->serves = true;
  }
}

void mark_listeners(const Owners& owners, const std::vector<Port>& app_ports) {
  std::set<Port> listening_ports;
  proc::for_each_tcp_socket(proc::Sockets::listening, [&](const TcpSocket& socket) {
    const bool named = std::find(app_ports.begin(), app_ports.end(), socket.local_port) != app_ports.end();
    for (auto [owner, end] = owners.equal_range(socket.inode); owner != end; ++owner) {
      owner->second->listens = true;
      owner->second->serves = owner->second->serves || named;
      listening_ports.insert(socket.local_port);
    }
  });
  if (listening_ports.size() > 1) mark_servers(owners, listening_ports);
}

bool reads_nothing(const Process& process) {
  return process.input == "/dev/null" && proc::Descriptors(process.pid).read_only(STDIN_FILENO);
}

std::optional<int> shell_level(Pid pid) {
  std::vector<char> buffer(std::size_t{256} * 1024);
  return parse_shell_level(proc::read_into(proc::open_file(pid, "environ"), buffer));
}

/// Only a shell's newest jobs can be in the foreground, so only those are looked at.
void mark_background_jobs(std::vector<Process>& processes) {
  std::unordered_map<Pid, std::vector<Process*>> jobs_of;
  for (Process& process : processes) jobs_of[process.parent].push_back(&process);
  for (const Process& shell : processes) {
    if (!shell.is_shell()) continue;
    std::vector<Process*>& jobs = jobs_of[shell.pid];
    std::sort(jobs.begin(), jobs.end(), [](const Process* left, const Process* right) { return right->older_than(*left); });
    const bool shell_reads_nothing = reads_nothing(shell);
    const bool bash = jobs.size() > 1 && proc::program_of(shell.pid).ends_with("/bash");
    for (Process* job : std::span(jobs).first(std::min(jobs.size(), longest_pipeline))) {
      // POSIX gives a background job /dev/null for stdin. In `a & b & wait` bash does so only for the first, but it
      // raises SHLVL only for a job in the foreground.
      job->marked_background = (!shell_reads_nothing && reads_nothing(*job)) ||
                               (bash && !job->is_shell() && shell_level(job->pid) == shell_level(shell.pid).value_or(0));
    }
  }
}

Owners read_descriptors(std::vector<Process>& processes, bool with_sockets) {
  Owners owners;
  for (Process& process : processes) {
    const proc::Descriptors descriptors(process.pid);
    process.input = descriptors.link(STDIN_FILENO);
    if (&process == &processes.front()) continue;
    process.output = descriptors.link(STDOUT_FILENO);
    process.errors = descriptors.link(STDERR_FILENO);
    if (with_sockets) descriptors.for_each_socket([&](int /*fd*/, std::uint64_t inode) { owners.emplace(inode, &process); });
  }
  return owners;
}

}  // namespace

std::optional<ProcessTree> Census::take(Detail detail) const noexcept try {
  auto all = proc::usable() ? read_all_processes() : std::nullopt;
  if (!all) return std::nullopt;
  std::vector<Process> processes = descend(*all, hidden_);

  if (detail == Detail::to_choose) {
    detail = needs_descriptors(std::span(processes).subspan(1)) ? Detail::sockets : Detail::names;
  }
  if (detail != Detail::names) {
    const Owners owners = read_descriptors(processes, detail == Detail::sockets);
    if (!owners.empty()) mark_listeners(owners, app_ports_);
    if (detail == Detail::sockets) mark_background_jobs(processes);
  }
  return ProcessTree(std::move(processes));
} catch (const std::exception&) {
  return std::nullopt;
}

}  // namespace drainit
