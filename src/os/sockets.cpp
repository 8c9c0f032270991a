#include "drainit/os/sockets.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "drainit/os/listening_sockets.hpp"
#include "drainit/os/proc_files.hpp"

namespace drainit {
namespace {

constexpr int most_descriptors = 1024;  // A server's listeners are among its first.
constexpr long standard_descriptors = 3;

using Holders = std::unordered_multimap<std::uint64_t, Process*>;  // By socket inode.

void add_sockets(Process& process, Holders& holders) {
  proc::Descriptors(process.pid)
      .for_each_socket([&](int /*fd*/, std::uint64_t inode) { holders.emplace(inode, &process); }, most_descriptors);
}

/// The connections to each port, less those that a descendant made. That tells an app from a proxy that it talks
/// through.
std::map<Port, int> count_clients(const std::vector<TcpSocket>& connections, const Holders& holders) {
  std::set<std::pair<Port, Port>> own;
  for (const TcpSocket& socket : connections) {
    if (holders.contains(socket.inode)) own.emplace(socket.local_port, socket.remote_port);
  }
  std::map<Port, int> clients;
  for (const TcpSocket& socket : connections) {
    if (!own.contains({socket.remote_port, socket.local_port})) ++clients[socket.local_port];
  }
  return clients;
}

}  // namespace

void read_ports(std::span<Process* const> likely, std::span<Process* const> crowd, const Settings& settings) {
  Holders holders;
  for (Process* process : likely) add_sockets(*process, holders);
  ListeningSockets open = listening_sockets().value_or(ListeningSockets());
  std::erase_if(open, [&](const ListeningSocket& socket) { return settings.is_own_port(socket.port); });
  const auto is_held = [&](const ListeningSocket& socket) { return holders.contains(socket.inode); };
  for (Process* process : crowd) {
    if (std::all_of(open.begin(), open.end(), is_held)) break;
    if (proc::count_descriptors(process->pid) != standard_descriptors) add_sockets(*process, holders);
  }
  // The kernel takes some 10 ms over its whole table, however few sockets there are.
  if (std::none_of(open.begin(), open.end(), is_held)) return;

  std::vector<TcpSocket> listeners;
  std::vector<TcpSocket> connections;
  proc::for_each_tcp_socket(proc::Sockets::all, [&](const TcpSocket& socket) {
    if (socket.listening && !settings.is_own_port(socket.local_port)) listeners.push_back(socket);
    if (socket.established) connections.push_back(socket);
  });
  std::map<Port, int> clients = count_clients(connections, holders);
  std::set<std::pair<Pid, Port>> counted;
  for (const TcpSocket& listener : listeners) {
    for (auto [holder, end] = holders.equal_range(listener.inode); holder != end; ++holder) {
      Process& process = *holder->second;
      process.listens = true;
      process.exposed = process.exposed || !listener.loopback;
      process.on_app_port = process.on_app_port || settings.is_app_port(listener.local_port);
      if (counted.emplace(process.pid, listener.local_port).second) process.clients += clients[listener.local_port];
    }
  }
}

bool can_receive_traffic(const ProcessTree& tree) {
  // Every socket counts until a table shows that it only talks to one peer.
  std::unordered_set<std::uint64_t> open;
  if (std::ssize(tree.descendants()) > most_descriptors) return true;
  for (const Process& process : tree.descendants()) {
    const proc::Descriptors descriptors(process.pid);
    descriptors.for_each_socket([&](int /*fd*/, std::uint64_t inode) { open.insert(inode); }, 16 * most_descriptors);
    if (descriptors.forbidden() || std::ssize(open) > most_descriptors) return true;
  }

  proc::for_each_line("/proc/net/unix", [&](std::string_view line) {
    if (const auto inode = parse_closed_unix_line(line)) open.erase(*inode);
    return !open.empty();
  });
  bool listens = false;
  for (const char* table : {"/proc/net/udp", "/proc/net/udp6", "/proc/net/tcp", "/proc/net/tcp6"}) {
    if (open.empty() || listens) break;
    proc::for_each_line(table, [&](std::string_view line) {
      const auto socket = parse_tcp_line(line);
      if (socket && socket->remote_port != 0) open.erase(socket->inode);
      listens = socket && open.contains(socket->inode);
      return !open.empty() && !listens;
    });
  }
  return !open.empty();
}

}  // namespace drainit
