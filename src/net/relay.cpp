#include "drainit/net/relay.hpp"

#include "drainit/net/relay_connection.hpp"
#include "drainit/os/log.hpp"

namespace drainit {

Relay::Relay(Loop& loop, const std::vector<RelaySpec>& specs, std::vector<BoundPort> ports,
             std::size_t most_connections)
    : state_(std::make_unique<RelayState>(loop)), most_connections_(most_connections) {
  for (std::size_t at = 0; at < specs.size(); ++at) {
    AppRoutes& routes = routes_.emplace_back(specs[at].app_port);
    listeners_.emplace_back(loop, std::move(ports[at]),
                            [this, &routes](Socket client) { accept(std::move(client), routes); });
  }
}

Relay::~Relay() = default;

void Relay::accept(Socket client, AppRoutes& routes) {
  if (state_->mode != RelayMode::serving) state_->traffic.last_connection = Clock::now();
  if (state_->connections.size() < most_connections_) {
    std::make_shared<RelayConnection>(*state_, std::move(client))->start(routes);
    return;
  }
  abort_connection(client);
  if (!std::exchange(warned_full_, true)) {
    log::warning("relay_full", "relay: refusing connections beyond {}; each takes two of `ulimit -Hn` descriptors",
                 most_connections_);
  }
}

void Relay::drain() {
  state_->mode = RelayMode::draining;
}

void Relay::close() {
  if (state_->mode >= RelayMode::closed) return;
  state_->mode = RelayMode::closed;
  for (Listener& listener : listeners_) listener.close();
  state_->for_each(&RelayConnection::settle);
}

void Relay::finish() {
  close();
  state_->mode = RelayMode::finishing;
  state_->for_each(&RelayConnection::sweep);
}

Traffic Relay::abandon() {
  state_->for_each(&RelayConnection::close);
  return state_->traffic;
}

Time Relay::quiet_since() const {
  return state_->busy > 0 ? never : state_->quiet_since;
}

bool Relay::has_connections() const {
  return !state_->connections.empty();
}

}  // namespace drainit
