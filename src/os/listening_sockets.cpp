#include "drainit/os/listening_sockets.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include <algorithm>
#include <array>

#include "drainit/os/proc_files.hpp"

namespace drainit {
namespace {

/// Adds the listeners of one address family. Returns false if the kernel refuses.
bool ask_sock_diag(const Fd& netlink, std::uint8_t family, ListeningSockets& sockets) {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
            {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = 1U << TCP_LISTEN}};
  if (::send(netlink.get(), &request, sizeof request, 0) < 0) return false;

  alignas(nlmsghdr) std::array<char, 8192> buffer{};
  // The kernel has each part of its answer ready before it is asked for it.
  for (ssize_t size = 0; (size = ::recv(netlink.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
    for (const char* at = buffer.data(); at < buffer.data() + size;) {
      const auto* header = reinterpret_cast<const nlmsghdr*>(at);
      const char* body = at + sizeof(nlmsghdr);
      if (header->nlmsg_type == NLMSG_DONE) return *reinterpret_cast<const int*>(body) == 0;
      if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY) return false;
      const auto* socket = reinterpret_cast<const inet_diag_msg*>(body);
      sockets.push_back({ntohs(socket->id.idiag_sport), socket->idiag_inode});
      at += NLMSG_ALIGN(header->nlmsg_len);
    }
  }
  return false;
}

}  // namespace

std::optional<ListeningSockets> listening_sockets() {
  ListeningSockets sockets;
  if (const Fd netlink{::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)}) {
    if (ask_sock_diag(netlink, AF_INET, sockets) && ask_sock_diag(netlink, AF_INET6, sockets)) return sockets;
  }
  const bool readable = proc::for_each_tcp_socket(proc::Sockets::listening, [&](const TcpSocket& socket) {
    sockets.push_back({socket.local_port, socket.inode});
  });
  return readable ? std::optional(std::move(sockets)) : std::nullopt;
}

const ListeningSocket* find_port(const ListeningSockets& sockets, Port port) {
  const auto found =
      std::find_if(sockets.begin(), sockets.end(), [&](const ListeningSocket& socket) { return socket.port == port; });
  return found != sockets.end() ? &*found : nullptr;
}

}  // namespace drainit
