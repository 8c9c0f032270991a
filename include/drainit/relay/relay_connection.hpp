#pragma once

#include <array>
#include <list>
#include <memory>
#include <string>

#include "drainit/relay/account.hpp"
#include "drainit/relay/app_routes.hpp"
#include "drainit/relay/conversation.hpp"

namespace drainit {

class RelayConnection;

enum class RelayMode { serving, draining, closed, finishing };

/// What all relayed connections share.
struct RelayState {
  using Buffer = std::array<char, std::size_t{256} * 1024>;

  explicit RelayState(Loop& loop);

  void for_each(void (RelayConnection::*action)());
  void schedule_sweep();

  RelayMode mode = RelayMode::serving;
  std::list<std::shared_ptr<RelayConnection>> connections;
  std::size_t held = 0;  ///< The bytes in all connections' own buffers.
  std::size_t busy = 0;
  Time quiet_since = long_ago;
  Traffic traffic;

  // Bytes pass through these. A connection has a buffer of its own only while its receiver is full.
  std::unique_ptr<Buffer> buffer;
  std::string scratch;
  Alarm sweep_alarm;
};

/// One client connection, and its own connection to the app.
class RelayConnection : public std::enable_shared_from_this<RelayConnection> {
public:
  RelayConnection(RelayState& state, Socket client);

  // Callers hold a reference of their own, since any of these may take the connection off the list.
  void start(AppRoutes& routes);
  /// Acts on the current state: after every event, and when the mode changes.
  void settle();
  /// Ends the connection if it has lingered long enough.
  void sweep();
  void close();

private:
  struct Side {
    explicit Side(Socket connected) : socket(std::move(connected)) {}

    Socket socket;
    std::string unsent;  ///< For this side. Nothing more is read from the other until it has gone.
    bool ended = false;  ///< Nothing more will be taken from it.
    bool shut = false;   ///< Nothing more will be given to it.
  };

  /// How far the search for a route to the app has come.
  struct Dialling {
    AppRoutes* routes = nullptr;
    int first = 0;
    int tried = 0;

    [[nodiscard]] int index() const { return (first + tried) % AppRoutes::count; }
  };

  template <class Step>
  void guarded(Step step);
  void dial(Dialling dialling);
  void connect(Dialling dialling, const Tcp::endpoint& target);
  template <class Step>
  void await(Side& side, Socket::wait_type what, Step step);
  void pull(Side& from);
  bool push(Side& to, std::string_view bytes);
  void carry_on(Side& from);
  void abort();
  void count();
  [[nodiscard]] bool delivered();
  Side& other(const Side& side) { return &side == &client_ ? app_ : client_; }

  RelayState* state_;
  std::list<std::shared_ptr<RelayConnection>>::iterator place_;
  Side client_;
  Side app_;
  Conversation conversation_;
  std::size_t held_ = 0;
  int silent_sweeps_ = 0;
  bool connected_ = false;
  bool busy_ = false;
  bool app_reset_ = false;
  bool closed_ = false;
};

}  // namespace drainit
