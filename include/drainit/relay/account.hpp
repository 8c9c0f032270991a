// What the relay saw during a stop, and what the summary makes of it.
#pragma once

#include <string>
#include <vector>

#include "drainit/core/lifecycle.hpp"
#include "drainit/os/log.hpp"

namespace drainit {

/// Work that was cut through no act of its client, by cause. The first three count requests, the others connections.
struct Losses {
  int unanswered = 0;   ///< The app did not finish the response.
  int undelivered = 0;  ///< The app did, but the client had not received all of it in time.
  int late = 0;         ///< The request met a connection that had just been closed, or the relay was full.
  int tunnels = 0;
  int websockets = 0;

  [[nodiscard]] int requests() const { return unanswered + undelivered + late; }
  [[nodiscard]] int connections() const { return tunnels + websockets; }
  Losses& operator+=(const Losses& more);
};

/// When new connections came during the drain, which shows how long this instance was still being routed to.
class Arrivals {
public:
  /// A client that meant to keep its connection has been told to go.
  void dismissed(Time now);
  void arrived(Time now);
  void port_closed(Time now) { closed_ = std::min(closed_, now); }

  /// `never` if there was none.
  [[nodiscard]] Time last() const { return last_; }
  /// Whether the last to come were dismissed clients that went on returning until the port closed. Nothing routes
  /// such clients elsewhere, so they would outlast any delay.
  [[nodiscard]] bool only_returning() const;

private:
  long long away_ = 0;  ///< Dismissed, and not back yet.
  Time last_dismissal_{};
  Duration longest_absence_{};
  Time last_ = never;
  Time closed_ = never;
  bool last_returned_ = false;
};

/// What the relay saw from the moment that the drain began.
struct Traffic {
  long long served = 0;
  Losses losses;
  Arrivals arrivals;
  bool held_at_limit = false;  ///< Work was still in flight at the drain's limit.
};

/// The relay's part of the summary.
struct Account {
  std::string text;
  std::vector<log::Field> fields;
  bool loss = false;
};

Account account_of(const Traffic& traffic, const Schedule& schedule, bool closes_websockets);

/// "1 request" or "2 requests".
std::string counted(long long count, std::string_view noun);

}  // namespace drainit
