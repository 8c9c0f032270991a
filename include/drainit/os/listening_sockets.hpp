#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "drainit/core/settings.hpp"

namespace drainit {

struct ListeningSocket {
  Port port = 0;
  std::uint64_t inode = 0;
};

using ListeningSockets = std::vector<ListeningSocket>;

/// The TCP sockets that listen in this network namespace, whoever holds them. Nothing if the kernel does not tell.
///
/// It asks sock_diag(7), since a read of /proc/net/tcp walks the whole host's table of connections and takes
/// milliseconds even if that is empty. gVisor and some seccomp profiles leave only /proc.
std::optional<ListeningSockets> listening_sockets();

/// One socket on `port`, or null.
const ListeningSocket* find_port(const ListeningSockets& sockets, Port port);

}  // namespace drainit
