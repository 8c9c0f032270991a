#include "drainit/net/listener.hpp"

#include <fmt/format.h>
#include <netinet/tcp.h>

#include <system_error>

namespace drainit {
namespace {

constexpr int backlog = 65535;  // The kernel lowers it to net.core.somaxconn.
constexpr int accept_batch = 16;
constexpr Duration retry_time = 50ms;

/// Returns no descriptor on failure, with errno set.
BoundPort try_bind(const std::string& host, Port port) {
  const Tcp::endpoint endpoint(asio::ip::make_address(host), port);
  Fd socket{::socket(endpoint.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (!socket) return {};
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (endpoint.address().is_v6()) set_option(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  // Accepted sockets inherit these two.
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket.get(), SOL_SOCKET, SO_KEEPALIVE, 1);
  const auto size = static_cast<socklen_t>(endpoint.size());
  if (::bind(socket.get(), endpoint.data(), size) != 0 || ::listen(socket.get(), backlog) != 0) return {};
  return {std::move(socket), endpoint.protocol()};
}

}  // namespace

BoundPort bind_port(const Address& address, std::string_view option) {
  const std::string host = address.host.empty() ? "::" : address.host == "localhost" ? "127.0.0.1" : address.host;
  BoundPort port = try_bind(host, address.port);
  if (!port.fd && address.host.empty() && errno != EADDRINUSE) port = try_bind("0.0.0.0", address.port);
  if (port.fd) return port;
  const int error = errno;
  throw std::system_error(error, std::generic_category(),
                          fmt::format("{}: cannot listen on port {}{}{}", option, address.port,
                                      address.host.empty() ? "" : " of ", address.host));
}

void set_option(int socket, int level, int name, int value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

void prepare(Socket& socket, ErrorCode& error) {
  ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
  socket.non_blocking(true, error);
}

void abort_connection(Socket& socket) {
  ErrorCode ignored;
  socket.set_option(Socket::linger(true, 0), ignored);
  socket.close(ignored);
}

Listener::Listener(Loop& loop, BoundPort port, std::function<void(Socket)> on_connection)
    : acceptor_(loop.context().get_executor(), port.protocol, port.fd.release()),
      on_connection_(std::move(on_connection)),
      retry_(loop, [this] { await(); }) {
  acceptor_.non_blocking(true);
  await();
}

void Listener::await() {
  if (!acceptor_.is_open()) return;
  // The alarm stands while anything could fail for lack of descriptors or memory.
  retry_.set(Clock::now() + retry_time);
  acceptor_.async_wait(Socket::wait_read, [this](ErrorCode error) {
    if (error) return;
    retry_.set(Clock::now() + retry_time);
    if (accept_some(accept_batch)) await();
  });
  retry_.set(never);
}

bool Listener::accept_some(int most) {
  for (int count = 0; count < most; ++count) {
    ErrorCode error;
    Socket socket(acceptor_.get_executor());
    acceptor_.accept(socket, error);
    if (!error) prepare(socket, error);
    if (error) return error == asio::error::would_block || error == asio::error::connection_aborted;
    on_connection_(std::move(socket));
  }
  return true;
}

void Listener::close() {
  if (!acceptor_.is_open()) return;
  accept_some(1024);
  ErrorCode ignored;
  acceptor_.close(ignored);
}

}  // namespace drainit
