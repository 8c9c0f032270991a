#include "drainit/net/listener_search.hpp"

#include <set>

#include "drainit/os/proc_files.hpp"

namespace drainit {

ListenerSearch::Result ListenerSearch::check() {
  if (owner_ != 0 && parse_socket_link(proc::Descriptors(owner_).link(owner_fd_)) == inode_) return Result::listening;
  owner_ = 0;

  std::set<std::uint64_t> inodes;
  const bool readable = proc::for_each_tcp_socket(proc::Sockets::listening, [&](const TcpSocket& socket) {
    if (port_ == 0 ? !scanner_->settings().is_own_port(socket.local_port) : socket.local_port == port_)
      inodes.insert(socket.inode);
  });
  if (!readable) return Result::no_proc;
  if (inodes.empty()) return Result::not_listening;

  const auto tree = scanner_->scan(ProcessScanner::Detail::names);
  if (!tree) return port_ != 0 ? Result::listening : Result::no_proc;
  bool forbidden = false;
  for (const Process& process : tree->descendants()) {
    const proc::Descriptors descriptors(process.pid);
    forbidden = forbidden || descriptors.forbidden();
    descriptors.for_each_socket([&](int fd, std::uint64_t inode) {
      if (!inodes.contains(inode)) return;
      owner_ = process.pid;
      owner_fd_ = fd;
      inode_ = inode;
    });
    if (owner_ != 0) return Result::listening;
  }
  if (port_ != 0) return Result::listening;
  return forbidden ? Result::forbidden : Result::not_listening;
}

}  // namespace drainit
