#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "drainit/net/framer.hpp"

namespace drainit {

/// Follows the HTTP/1.x on one relayed connection, and says which bytes to pass on. It does no I/O.
///
/// Requests pass at once and unchanged. A response's head is held until it is whole, because during a drain the last
/// one on the connection is changed to say `Connection: close`. What it cannot follow it passes on blindly from then
/// on.
class Conversation {
public:
  static constexpr std::uint32_t head_limit = 1024 * 1024 + 8192;  // Go's servers accept the most: 1 MiB and a bit.
  static constexpr std::size_t pipeline_limit = 4096;

  /// Returns the part of `bytes` that is for the app. That is all of it, until the client has been told to go.
  std::string_view from_client(std::string_view bytes);

  /// Returns what is for the client: part of `bytes`, or the contents of `scratch`.
  std::string_view from_app(std::string_view bytes, bool draining, std::string& scratch);

  /// The app has closed its side. Returns what was held back.
  std::string app_ended();

  /// The memory that it holds for a request whose head is incomplete.
  [[nodiscard]] std::size_t carried() const { return requests_.carried(); }
  /// Frees that, and passes on the client's bytes blindly from here on.
  void lose_requests();

  /// Ends an idle conversation.
  void finish() { closing_ = true; }

  /// Whether a request awaits the end of its response. Tunnels and event streams have no end to wait for.
  [[nodiscard]] bool in_flight() const;
  [[nodiscard]] bool idle() const { return !tunnel_ && pending_.empty() && !requests_.in_message(); }
  /// Whether the client has been given its last byte.
  [[nodiscard]] bool finished() const { return closing_ && pending_.empty() && !tunnel_; }
  /// Whether a request is part way through.
  [[nodiscard]] bool uploading() const { return requests_.in_message() && !requests_lost_; }
  /// Whether the client would take a clean close to mean that it has everything.
  [[nodiscard]] bool close_means_complete() const { return tunnel_ || responses_.ends_at_close(); }

  /// Requests that have no complete response.
  [[nodiscard]] std::size_t unanswered() const { return in_flight() ? pending_.size() : 0; }
  /// Responses completed since the last call.
  std::uint32_t take_answered() { return std::exchange(answered_, 0); }

private:
  enum Method : char { other, head, connect };

  bool on_response_head(bool draining);
  void on_response_end();

  Framer<true> requests_{head_limit};
  Framer<false> responses_{head_limit};
  std::string pending_;  ///< The Method of each unanswered request, oldest first.
  std::string held_;
  std::uint32_t answered_ = 0;
  bool interim_ = false;
  bool closing_ = false;
  bool requests_lost_ = false;  ///< The client sent something that is not HTTP/1.x.
  bool tunnel_ = false;
};

/// `head` without its Keep-Alive, and with `close` in its Connection.
std::string with_connection_close(std::string_view head);

}  // namespace drainit
