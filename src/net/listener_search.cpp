#include "drainit/net/listener_search.hpp"

#include <algorithm>
#include <climits>

#include "drainit/os/log.hpp"

namespace drainit {

ListenerSearch::Result ListenerSearch::check() {
  auto sockets = listening_sockets();
  if (!sockets) return Result::no_proc;
  if (find_port(*sockets, wanted_.named) != nullptr) {
    wanted_ = {.named = wanted_.named};  // If the app closes its own port, no other makes up for it.
    return Result::listening;
  }

  std::erase_if(*sockets, [&](const ListeningSocket& socket) {
    return socket.port != wanted_.expected && (!wanted_.any_will_do || scanner_->settings().is_own_port(socket.port));
  });
  accepted_ = accepted_ && std::any_of(sockets->begin(), sockets->end(),
                                       [&](const ListeningSocket& socket) { return socket.inode == best_.inode; });
  if (accepted_) return Result::listening;
  if (sockets->empty()) return Result::not_listening;

  const auto listeners = find_app_listeners(*scanner_, *sockets);
  if (find_port(*sockets, wanted_.expected) != nullptr && (!listeners || listeners->may_hold(wanted_.expected))) {
    wanted_.any_will_do = false;
    best_ = *find_port(*sockets, wanted_.expected);
    accepted_ = true;
    return Result::listening;
  }
  return listeners ? weigh(*listeners) : Result::no_proc;
}

ListenerSearch::Result ListenerSearch::weigh(const AppListeners& listeners) {
  const ListeningSocket* best = nullptr;
  int fewest_doubts = INT_MAX;
  for (const ListeningSockets* held : {&listeners.of_app, &listeners.of_helpers}) {
    for (const ListeningSocket& socket : *held) {
      const int doubts = count_doubts(socket.port, wanted_.expected, held == &listeners.of_helpers);
      if (doubts >= fewest_doubts) continue;
      best = &socket;
      fewest_doubts = doubts;
    }
  }
  if (best == nullptr) return listeners.incomplete ? Result::forbidden : Result::not_listening;

  const Time now = Clock::now();
  if (best->port != best_.port) best_since_ = now;
  best_ = *best;
  accepted_ = outlasts_doubts(fewest_doubts, now - best_since_, fewest_doubts > 0 && cpu_.busy(now));
  if (accepted_ && wanted_.named != 0) {
    log::warning("relay_off", "the relay is off: the app listens on port {}, and not on {}, which it was given in PORT",
                 best_.port, wanted_.named);
  }
  return accepted_ ? Result::listening : Result::doubtful;
}

}  // namespace drainit
