#include "drainit/relay/dial.hpp"

#include <netinet/tcp.h>

#include "drainit/relay/buffer_sizer.hpp"

namespace drainit {
namespace {

// An app whose backlog is full ignores the handshake. The kernel would try again ever more rarely, and so leave the
// client waiting for seconds after the app has recovered.
constexpr Duration redial_time = 500ms;
constexpr Duration dial_limit = 2min;

constexpr int source_ports_to_try = 8;

/// An IPv4 client of a socket that takes both families has its address in IPv6 form.
Tcp::endpoint unmapped(const Tcp::endpoint& endpoint) {
  const IpAddress address = endpoint.address();
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return endpoint;
  return {asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6()), endpoint.port()};
}

/// Starts to connect, or says how that has gone: 0 once connected, and EINPROGRESS until then.
int connect_to(const Fd& socket, const Tcp::endpoint& target) {
  if (::connect(socket.get(), target.data(), static_cast<socklen_t>(target.size())) == 0 || errno == EISCONN) return 0;
  if (errno == ECONNABORTED) return ECONNREFUSED;  // The Poller has taken the error itself.
  return errno == EALREADY ? EINPROGRESS : errno;
}

bool under_way(int error) {
  return error == 0 || error == EINPROGRESS;
}

int open_towards(Fd& socket, const AppRoutes::Route& route, Port source_port, bool has_bytes) {
  socket = Fd{::socket(route.target.protocol().family(), SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!socket) return errno;
  set_option(socket.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  BufferSizer::prepare_dial(socket.get());
  set_option(socket.get(), IPPROTO_TCP, TCP_NODELAY, 1);
  // The client's bytes can carry the last step of the handshake.
  if (has_bytes) set_option(socket.get(), IPPROTO_TCP, TCP_QUICKACK, 0);
  if (route.source || source_port != 0) {
    // Leaving the port to `connect` lets connections share ports.
    set_option(socket.get(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    const Tcp::endpoint source(route.source.value_or(route.target.address()), source_port);
    if (::bind(socket.get(), source.data(), static_cast<socklen_t>(source.size())) != 0) return errno;
  }
  return connect_to(socket, route.target);
}

}  // namespace

Dial::Dial(AppRoutes& routes, const Tcp::endpoint& peer, int client, Time now)
    : routes_(&routes),
      peer_(unmapped(peer)),
      dialled_(unmapped(local_endpoint(client))),
      began_(now),
      attempted_(now),
      first_(routes.preferred()) {}

int Dial::start(const AppRoutes::Route& route, Fd& socket, bool has_bytes) {
  const bool chooses = routes_->chooses_ports(route.target.address());
  for (int tries = 0; chooses && tries < source_ports_to_try; ++tries) {
    const int error = open_towards(socket, route, routes_->next_source_port(), has_bytes);
    if (error != EADDRINUSE && error != EADDRNOTAVAIL) return error;
  }
  const int error = open_towards(socket, route, 0, has_bytes);
  // A family that is switched off gives the same error, but its route is not the first to be tried.
  if (error != EADDRNOTAVAIL || chooses || tried_ > 0) return error;
  routes_->ran_out_of_ports();
  return start(route, socket, has_bytes);
}

/// As `connect_to`, for a socket that has started.
int Dial::check(const Fd& socket) const {
  const int error = connect_to(socket, target_);
  return error == 0 && reset_if_self_connected(socket.get(), target_) ? ECONNREFUSED : error;
}

/// Opens `app` on the current route, and returns as `connect_to` does.
int Dial::try_route(Poller& poller, PolledSocket& app, bool has_bytes, Time now) {
  const auto route = routes_->route(index(), peer_.address(), dialled_.address());
  if (!route) {
    if (!unsafe_ && index() != AppRoutes::own_address) unsafe_ = index();
    return ECONNREFUSED;
  }
  app = {.owner = app.owner};
  target_ = route->target;
  attempted_ = now;
  int error = start(*route, app.fd, has_bytes);
  // Within one host the handshake is usually over by now.
  if (under_way(error)) error = check(app.fd);
  app.watches_writes = error == EINPROGRESS;
  if (under_way(error)) poller.add(app);
  return error;
}

Dial::Result Dial::advance(Poller& poller, PolledSocket& app, bool has_bytes, Time now) {
  if (now - began_ >= dial_limit) return Result::failed;
  if (app.fd && now - attempted_ >= redial_time && connect_to(app.fd, target_) == EINPROGRESS) poller.close(app);

  for (; tried_ < AppRoutes::count; ++tried_) {
    const int error = app.fd ? check(app.fd) : try_route(poller, app, has_bytes, now);
    app.writable = error == 0;
    if (error == EINPROGRESS) return Result::pending;
    if (error == 0) {
      routes_->worked(index());
      return Result::connected;
    }
    if (tried_ == 0) first_error_ = error;
    poller.close(app);
  }
  routes_->none_worked(first_error_, unsafe_);
  return Result::failed;
}

}  // namespace drainit
