#pragma once

#include <list>
#include <memory>
#include <vector>

#include "drainit/core/lifecycle.hpp"
#include "drainit/relay/account.hpp"
#include "drainit/relay/app_routes.hpp"

namespace drainit {

struct RelayState;

/// Every --relay port, and its part in each phase.
class Relay {
public:
  Relay(Loop& loop, const Settings& settings, std::size_t most_connections);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// Passes the connections that come to `port`, which listens already, to `app_port`.
  void serve(BoundPort port, Port app_port);

  /// From now on, the last response on each connection says `Connection: close`.
  void drain(const Schedule& schedule);
  /// Stops listening, and ends each connection when it is idle.
  void close();
  /// The app is gone. Each connection ends once its client has what the app sent.
  void finish();
  /// Drops what is left, and returns the final account if there was a drain.
  std::optional<Account> abandon();

  /// `never` while a request is in flight.
  [[nodiscard]] Time quiet_since() const;
  [[nodiscard]] bool has_connections() const;

private:
  void accept(Socket client, AppRoutes& routes);

  Loop* loop_;
  std::optional<Schedule> schedule_;
  std::unique_ptr<RelayState> state_;
  std::list<AppRoutes> routes_;
  std::list<Listener> listeners_;
  std::size_t most_connections_;
  bool warned_full_ = false;
};

}  // namespace drainit
