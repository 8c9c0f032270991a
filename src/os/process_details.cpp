#include "drainit/os/process_details.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "drainit/os/proc_files.hpp"

namespace drainit {
namespace {

constexpr std::size_t longest_pipeline = 8;
constexpr std::size_t always_examined = 128;
constexpr long standard_descriptors = 3;

using Owners = std::unordered_map<std::uint64_t, Process*>;  // By socket inode.

/// The listening sockets of this network namespace, less drainit's own. They are read when first needed, since the
/// kernel takes some 10 ms over it however few there are.
class Listeners {
public:
  explicit Listeners(const Settings& settings) : settings_(&settings) {}

  /// The port, if this socket listens.
  std::optional<Port> claim(std::uint64_t inode) {
    read();
    unclaimed_.erase(inode);
    const auto found = ports_.find(inode);
    return found != ports_.end() ? std::optional(found->second) : std::nullopt;
  }

  bool all_claimed() {
    read();
    return unclaimed_.empty();
  }

private:
  void read() {
    if (std::exchange(read_, true)) return;
    proc::for_each_tcp_socket(proc::Sockets::listening, [&](const TcpSocket& socket) {
      if (settings_->is_own_port(socket.local_port)) return;
      ports_[socket.inode] = socket.local_port;
      unclaimed_.insert(socket.inode);
    });
  }

  const Settings* settings_;
  std::map<std::uint64_t, Port> ports_;
  std::set<std::uint64_t> unclaimed_;
  bool read_ = false;
};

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
    if (!outbound_ports.contains(socket.remote_port)) owners.at(socket.inode)->serves = true;
  }
}

bool reads_nothing(const Process& process) {
  const proc::Descriptors descriptors(process.pid);
  return descriptors.input() == "/dev/null" && descriptors.read_only(STDIN_FILENO);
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
    std::sort(jobs.begin(), jobs.end(),
              [](const Process* left, const Process* right) { return right->older_than(*left); });
    const bool shell_reads_nothing = reads_nothing(shell);
    const bool bash = jobs.size() > 1 && proc::program_of(shell.pid).ends_with("/bash");
    for (Process* job : std::span(jobs).first(std::min(jobs.size(), longest_pipeline))) {
      // POSIX gives a background job /dev/null for stdin. In `a & b & wait` bash does so only for the first, but it
      // raises SHLVL only for a job in the foreground.
      job->marked_background =
          (!shell_reads_nothing && reads_nothing(*job)) ||
          (bash && !job->is_shell() && shell_level(job->pid) == shell_level(shell.pid).value_or(0));
    }
  }
}

/// Those that handle SIGTERM come first, and then the newest.
std::vector<Process*> by_likelihood(std::vector<Process>& processes) {
  std::vector<Process*> order;
  for (Process& process : std::span(processes).subspan(1)) order.push_back(&process);
  const auto rank = [](const Process* process) { return std::pair(process->caught.has(SIGTERM), process->started); };
  std::sort(order.begin(), order.end(),
            [&](const Process* left, const Process* right) { return rank(left) > rank(right); });
  return order;
}

}  // namespace

void read_inputs(std::vector<Process>& processes) {
  for (Process& process : processes) process.input = proc::Descriptors(process.pid).input();
}

void read_descriptors(std::vector<Process>& processes, const Settings& settings) {
  Listeners listeners(settings);
  Owners owners;
  std::set<Port> listening_ports;
  std::size_t examined = 0;
  processes.front().input = proc::Descriptors(processes.front().pid).input();
  for (Process* process : by_likelihood(processes)) {
    // In a crowd, the rest matter only while one of them may yet turn out to listen.
    const bool closely = ++examined <= always_examined;
    if (!closely && listeners.all_claimed()) break;
    if (!closely && proc::count_descriptors(process->pid) == standard_descriptors) continue;
    const proc::Descriptors descriptors(process->pid);
    process->input = descriptors.input();
    process->output = closely ? descriptors.link(STDOUT_FILENO) : "";
    process->errors = closely ? descriptors.link(STDERR_FILENO) : "";
    descriptors.for_each_socket([&](int /*fd*/, std::uint64_t inode) {
      owners[inode] = process;
      const auto port = listeners.claim(inode);
      if (!port) return;
      process->listens = true;
      process->serves = process->serves || settings.is_app_port(*port);
      listening_ports.insert(*port);
    });
  }
  if (listening_ports.size() > 1) mark_servers(owners, listening_ports);
  mark_background_jobs(processes);
}

}  // namespace drainit
