// Parsers for the text in /proc. They accept any bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "drainit/core/process_tree.hpp"
#include "drainit/core/settings.hpp"

namespace drainit {

/// /proc/PID/stat. Nothing for a zombie.
std::optional<Process> parse_stat(std::string_view text);

/// The signals that wait for a process, from /proc/PID/status.
SignalSet parse_pending(std::string_view status);

/// SHLVL, from /proc/PID/environ.
std::optional<int> parse_shell_level(std::string_view environment);

/// The inode in a descriptor's link, such as "socket:[123]".
std::optional<std::uint64_t> parse_socket_link(std::string_view link);

struct TcpSocket {
  Port local_port = 0;
  Port remote_port = 0;
  bool listening = false;
  std::uint64_t inode = 0;
};

/// One line of /proc/net/tcp or tcp6.
std::optional<TcpSocket> parse_tcp_line(std::string_view line);

}  // namespace drainit
