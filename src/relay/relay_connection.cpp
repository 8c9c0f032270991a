#include "drainit/relay/relay_connection.hpp"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "drainit/core/attempt.hpp"

namespace drainit {
namespace {

constexpr int reads_per_turn = 4;

// Once slow receivers and long heads hold this much between them, each further connection gets only a little.
constexpr std::size_t shared_budget = std::size_t{8} * 1024 * 1024;
constexpr std::size_t ration = 4096;

// To close a socket with unread bytes is to reset it, which can destroy a response on its way. So a connection that
// the app is done with waits for the client to close, or to fall silent.
constexpr Duration sweep_interval = 1s;
constexpr Duration finishing_sweep_interval = 20ms;
constexpr int patient_sweeps = 30;
constexpr int brief_sweeps = 2;

socklen_t size_of(const Tcp::endpoint& endpoint) {
  return static_cast<socklen_t>(endpoint.size());
}

bool open_towards_app(Socket& socket, const AppRoutes::Route& route, const Socket& client) {
  ErrorCode error;
  socket.close(error);
  if (socket.open(route.target.protocol(), error)) return false;
  set_option(socket.native_handle(), IPPROTO_TCP, TCP_NODELAY, 1);
  // If the client has spoken already, its bytes can carry the last step of the handshake.
  if (client.available(error) > 0) set_option(socket.native_handle(), IPPROTO_TCP, TCP_QUICKACK, 0);
  prepare(socket, error);
  if (route.source) {
    // Leaving the port to `connect` lets connections share ports.
    set_option(socket.native_handle(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
    socket.bind({*route.source, 0}, error);
  }
  return !error;
}

}  // namespace

RelayState::RelayState(Loop& loop)
    : buffer(std::make_unique_for_overwrite<Buffer>()),
      sweep_alarm(loop, [this] { for_each(&RelayConnection::sweep); }) {}

void RelayState::for_each(void (RelayConnection::*action)()) {
  for (auto next = connections.begin(); next != connections.end();) std::invoke(action, std::shared_ptr(*next++));
}

void RelayState::schedule_sweep() {
  sweep_alarm.set_no_later_than(Clock::now() +
                                (mode == RelayMode::finishing ? finishing_sweep_interval : sweep_interval));
}

RelayConnection::RelayConnection(RelayState& state, Socket client)
    : state_(&state), client_(std::move(client)), app_(Socket(client_.socket.get_executor())) {}

void RelayConnection::start(AppRoutes& routes) {
  place_ = state_->connections.insert(state_->connections.end(), shared_from_this());
  guarded([&] { dial({&routes, routes.preferred()}); });
}

/// Running out of memory costs this connection and nothing else.
template <class Step>
void RelayConnection::guarded(Step step) {
  if (closed_) return;
  if (!attempt(step)) abort();
  settle();
}

template <class Step>
void RelayConnection::await(Side& side, Socket::wait_type what, Step step) {
  side.socket.async_wait(what, [self = shared_from_this(), step](ErrorCode error) {
    if (!error) self->guarded(step);
  });
}

void RelayConnection::dial(Dialling dialling) {
  for (; dialling.tried < AppRoutes::count; ++dialling.tried) {
    const auto route = dialling.routes->route(dialling.index(), client_.socket);
    if (!route || !open_towards_app(app_.socket, *route, client_.socket)) continue;
    // The result is in the second call, which `connect` makes: within one host the handshake is usually over by then.
    if (::connect(app_.socket.native_handle(), route->target.data(), size_of(route->target)) == 0 ||
        errno == EINPROGRESS) {
      return connect(dialling, route->target);
    }
  }
  dialling.routes->none_worked();
  abort();
}

void RelayConnection::connect(Dialling dialling, const Tcp::endpoint& target) {
  if (::connect(app_.socket.native_handle(), target.data(), size_of(target)) == 0 || errno == EISCONN) {
    dialling.routes->worked(dialling.index());
    connected_ = true;
    pull(client_);
    if (!closed_) carry_on(app_);
  } else if (errno == EALREADY) {
    await(app_, Socket::wait_write, [this, dialling, target] { connect(dialling, target); });
  } else {
    ++dialling.tried;
    dial(dialling);
  }
}

void RelayConnection::pull(Side& from) {
  const bool from_app = &from == &app_;
  for (int turn = 0; turn < reads_per_turn && !from.ended; ++turn) {
    ErrorCode error;
    const std::size_t most = state_->held < shared_budget ? state_->buffer->size() : ration;
    const std::size_t size = from.socket.read_some(asio::buffer(*state_->buffer, most), error);
    if (error == asio::error::would_block) break;
    if (error && error != asio::error::eof && !from_app) return abort();

    std::string_view bytes(state_->buffer->data(), size);
    if (error) {
      from.ended = true;
      app_reset_ = app_reset_ || error != asio::error::eof;
      if (from_app) bytes = state_->scratch = conversation_.app_ended();
    } else if (from_app) {
      bytes = conversation_.from_app(bytes, state_->mode != RelayMode::serving, state_->scratch);
    } else {
      bytes = conversation_.from_client(bytes);
      if (most == ration && conversation_.carried() > ration) conversation_.lose_requests();
    }
    if (!push(other(from), bytes)) return;
    if (size < most) break;
  }
  carry_on(from);
}

/// Returns false if the rest has to wait, in which case reading resumes when it has gone.
bool RelayConnection::push(Side& to, std::string_view bytes) {
  if (bytes.empty() || to.shut) return true;
  ErrorCode error;
  const std::size_t size = to.socket.write_some(asio::buffer(bytes), error);
  silent_sweeps_ = 0;
  if (size == bytes.size()) return true;

  if (error && error != asio::error::would_block) {
    if (&to == &client_) abort();
    // An app that stops reading may have answered first.
    to.shut = true;
    app_reset_ = true;
    return !closed_;
  }
  to.unsent = bytes.substr(size);
  await(to, Socket::wait_write, [this, &to] {
    std::string unsent;
    unsent.swap(to.unsent);
    if (push(to, unsent)) pull(other(to));
  });
  return false;
}

void RelayConnection::carry_on(Side& from) {
  if (!from.ended) await(from, Socket::wait_read, [this, &from] { pull(from); });
}

void RelayConnection::settle() {
  if (closed_ || !connected_) return;
  ErrorCode ignored;
  if (state_->mode >= RelayMode::closed && conversation_.idle() && client_.socket.available(ignored) == 0) {
    conversation_.finish();
  }
  app_.ended = app_.ended || conversation_.finished();
  count();

  if ((client_.ended || (conversation_.finished() && !conversation_.uploading())) && app_.unsent.empty() &&
      !app_.shut) {
    app_.shut = true;
    app_.socket.shutdown(Socket::shutdown_send, ignored);
  }
  if (!app_.ended || !client_.unsent.empty()) return;

  // A clean close would pass off what the app broke off as whole. The reset waits until the client has the rest.
  const bool must_reset = app_reset_ && conversation_.close_means_complete();
  if (!must_reset && !std::exchange(client_.shut, true)) client_.socket.shutdown(Socket::shutdown_send, ignored);
  if (app_.shut) app_.socket.close(ignored);

  if (must_reset && delivered()) {
    abort();
  } else if (client_.ended && app_.shut && delivered()) {
    close();
  } else {
    state_->schedule_sweep();
  }
}

void RelayConnection::count() {
  state_->held -= held_;
  held_ = closed_ ? 0 : client_.unsent.size() + app_.unsent.size() + conversation_.carried();
  state_->held += held_;

  const std::uint32_t answered = conversation_.take_answered();
  if (state_->mode != RelayMode::serving) state_->traffic.served += answered;

  const bool busy = !closed_ && (!app_.ended || conversation_.finished()) && conversation_.in_flight();
  if (busy == busy_) return;
  busy_ = busy;
  state_->busy = busy ? state_->busy + 1 : state_->busy - 1;
  if (state_->busy == 0) state_->quiet_since = Clock::now();
}

void RelayConnection::sweep() {
  const bool finishing = state_->mode == RelayMode::finishing;
  if (!finishing && !(app_.ended && client_.unsent.empty())) return;
  settle();
  if (closed_) return;
  state_->schedule_sweep();

  ++silent_sweeps_;
  const bool pointless = finishing || app_reset_;
  if (pointless ? silent_sweeps_ >= brief_sweeps && delivered() : silent_sweeps_ >= patient_sweeps) close();
}

/// Whether the client's host has acknowledged every byte. Until then the bytes die with the container.
bool RelayConnection::delivered() {
  int unacknowledged = 0;
  ::ioctl(client_.socket.native_handle(), SIOCOUTQ, &unacknowledged);
  const int end_marker = client_.shut ? 1 : 0;
  if (client_.unsent.empty() && unacknowledged <= end_marker) return true;
  ErrorCode gone;
  client_.socket.remote_endpoint(gone);
  return gone.failed();
}

void RelayConnection::abort() {
  abort_connection(client_.socket);
  abort_connection(app_.socket);
  close();
}

void RelayConnection::close() {
  if (std::exchange(closed_, true)) return;
  count();
  // A request that its own client gave up on was not cut.
  const bool app_failed = app_.ended || !connected_ || state_->mode == RelayMode::finishing;
  if (state_->mode != RelayMode::serving && app_failed) {
    const std::size_t lost =
        std::max<std::size_t>(conversation_.unanswered(), !connected_ || !client_.unsent.empty() ? 1 : 0);
    state_->traffic.cut += static_cast<long long>(lost);
  }
  ErrorCode ignored;
  client_.socket.close(ignored);
  app_.socket.close(ignored);
  state_->connections.erase(place_);
}

}  // namespace drainit
