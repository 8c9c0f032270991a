#include "drainit/relay/relay.hpp"

#include "drainit/os/log.hpp"
#include "drainit/relay/relay_connection.hpp"

namespace drainit {

Relay::Relay(Loop& loop, const Settings& /*settings*/, std::size_t most_connections)
    : loop_(&loop), state_(std::make_unique<RelayState>(loop)), most_connections_(most_connections) {}

void Relay::serve(BoundPort port, Port app_port) {
  AppRoutes& routes = routes_.emplace_back(app_port);
  listeners_.emplace_back(*loop_, std::move(port),
                          [this, &routes](Socket client) { accept(std::move(client), routes); });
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

void Relay::drain(const Schedule& schedule) {
  schedule_ = schedule;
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

std::optional<Account> Relay::abandon() {
  state_->for_each(&RelayConnection::close);
  if (!schedule_) return std::nullopt;
  return account_of(state_->traffic, schedule_->began, schedule_->delay_end - schedule_->began);
}

Time Relay::quiet_since() const {
  return state_->busy > 0 ? never : state_->quiet_since;
}

bool Relay::has_connections() const {
  return !state_->connections.empty();
}

}  // namespace drainit
