#pragma once

#include <list>
#include <memory>
#include <vector>

#include "drainit/core/traffic.hpp"
#include "drainit/net/app_routes.hpp"

namespace drainit {

struct RelayState;

/// Every --relay port, and its part in each phase.
class Relay {
public:
  /// `ports` go with `specs`, in order.
  Relay(Loop& loop, const std::vector<RelaySpec>& specs, std::vector<BoundPort> ports, std::size_t most_connections);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// From now on, the last response on each connection says `Connection: close`.
  void drain();
  /// Stops listening, and ends each connection when it is idle.
  void close();
  /// The app is gone. Each connection ends once its client has what the app sent.
  void finish();
  /// Drops what is left, and returns the final account.
  Traffic abandon();

  /// `never` while a request is in flight.
  [[nodiscard]] Time quiet_since() const;
  [[nodiscard]] bool has_connections() const;

private:
  void accept(Socket client, AppRoutes& routes);

  std::unique_ptr<RelayState> state_;
  std::list<AppRoutes> routes_;
  std::list<Listener> listeners_;
  std::size_t most_connections_;
  bool warned_full_ = false;
};

}  // namespace drainit
