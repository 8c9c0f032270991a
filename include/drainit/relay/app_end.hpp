// What the end of the app's bytes means for the client and for the account.
#pragma once

#include <cstdint>

#include "drainit/relay/account.hpp"

namespace drainit {

/// How the client's bytes came to an end.
enum class Delivery : std::uint8_t {
  whole,
  broken,     ///< The app failed with work unfinished, and the client can tell.
  disguised,  ///< A clean close would pass for the end of the response, so the client gets a reset.
};

struct AppEnd {
  enum class Cause : std::uint8_t { close, reset, given_up };

  Cause cause = Cause::close;
  Losses unfinished;  ///< As the protocol counts it.
  bool close_means_complete = false;
  bool client_hung_up = false;
};

struct Verdict {
  Delivery delivery = Delivery::whole;
  Losses losses;
  /// A client that has closed its side has usually given up, but may be waiting. These requests are cut if it is.
  int cut_if_listening = 0;
};

Verdict judge(const AppEnd& end);

}  // namespace drainit
