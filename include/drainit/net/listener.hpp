#pragma once

#include <boost/asio/ip/tcp.hpp>

#include <functional>
#include <string_view>

#include "drainit/core/settings.hpp"
#include "drainit/net/loop.hpp"
#include "drainit/os/fd.hpp"

namespace drainit {

using Tcp = asio::ip::tcp;
using Socket = asio::basic_stream_socket<Tcp, asio::io_context::executor_type>;

/// A listening socket that is not part of the loop yet, so that it can be bound before the command starts.
struct BoundPort {
  Fd fd;
  Tcp protocol = Tcp::v4();
};

/// Throws std::system_error with a message that names `option`.
BoundPort bind_port(const Address& address, std::string_view option);

void set_option(int socket, int level, int name, int value);

/// Makes a socket non-blocking, and keeps it from hooks.
void prepare(Socket& socket, ErrorCode& error);

/// Closes with a reset, which the peer sees as a failure rather than as the end of the data.
void abort_connection(Socket& socket);

/// Hands each new connection, non-blocking, to a callback.
class Listener {
public:
  Listener(Loop& loop, BoundPort port, std::function<void(Socket)> on_connection);

  /// Takes the connections that are waiting, then stops listening.
  void close();

private:
  void await();
  bool accept_some(int most);

  asio::basic_socket_acceptor<Tcp, asio::io_context::executor_type> acceptor_;
  std::function<void(Socket)> on_connection_;
  Alarm retry_;
};

}  // namespace drainit
