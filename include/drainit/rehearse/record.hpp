// All that a rehearsal saw, as plain data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "drainit/core/platform.hpp"
#include "drainit/core/settings.hpp"

namespace drainit::rehearse {

/// What became of the requests of one kind of client.
struct Tally {
  int served = 0;
  int lost = 0;
  int refused = 0;  ///< Those of the lost that found the port closed.
};

struct LoadResult {
  Tally fresh;  ///< A new connection for each request.
  Tally keep_alive;
  Duration slowest{};  ///< Of the requests that were served.
  Time last_request = never;
  Time first_loss = never;
  std::string first_cause;  ///< "was answered 503"
  int first_status = 0;     ///< That of the first loss, if it had an answer.

  [[nodiscard]] int lost() const { return fresh.lost + keep_alive.lost; }
  [[nodiscard]] int refused() const { return fresh.refused + keep_alive.refused; }
};

/// What the supervisor logged.
struct StopLog {
  std::vector<std::string> signalled;  ///< "SIGTERM to node server.js (pid 12)"
  std::vector<std::string> killed;
  std::vector<std::string> waits;  ///< Each holds its own advice.
  std::vector<std::string> failed_hooks;
  std::string start_failure;
  Duration drain{};  ///< From the stop signal until the app was to be signalled.
  Duration stop{};   ///< From the end of the drain until the app was gone, or killed.
  int cut = 0;       ///< Requests and connections, whoever made them.
};

/// A launcher that kills its app after a time of its own, and does not say so in its exit status.
struct Manager {
  std::string_view name;
  Duration timeout;
};
inline constexpr Manager pm2{"pm2", 1600ms};
inline constexpr Manager supervisord{"supervisord", 10s};

struct ManagedProcess {
  std::string name;
  Manager manager;
  Time last_seen{};
  std::optional<Ending> ending;  ///< From Linux 6.15.
};

/// How far the rehearsal got.
enum class Course { not_ready, exited_early, path_failed, interrupted, complete };

struct Record {
  Settings settings;
  Platform platform{};
  std::string path;  ///< Empty with no load.
  Port port = 0;     ///< Where the load went.
  bool relayed = false;
  int signal = SIGTERM;

  Course course = Course::not_ready;
  std::string obstacle;  ///< Why the app was not ready, or its path failed.
  Duration timeout{};    ///< How long it had for each.
  Time started{};
  Time ready = never;
  Time signalled = never;
  Time last_listening = long_ago;  ///< When the app's own port was last seen open.
  Time ended = never;
  int status = 0;

  LoadResult load;
  StopLog log;
  std::vector<ManagedProcess> managed;
  int customary_signal = 0;  ///< What the app stops gracefully on, if it is nginx or the like.

  /// Whether the app may run without ever turning ready.
  [[nodiscard]] bool is_worker() const { return path.empty() && settings.ready_when.address.port == 0; }

  /// How long new connections keep coming after the signal.
  [[nodiscard]] Duration lag() const {
    // A platform that wants a delay never unroutes at once.
    return settings.timing.delay == 0s && platform.delay > 0s ? 500ms : settings.timing.delay / 2;
  }
};

}  // namespace drainit::rehearse
