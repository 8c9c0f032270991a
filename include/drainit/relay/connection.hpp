#pragma once

#include <list>
#include <memory>

#include "drainit/relay/app_end.hpp"
#include "drainit/relay/buffer_sizer.hpp"
#include "drainit/relay/conversation.hpp"
#include "drainit/relay/dial.hpp"
#include "drainit/relay/pipe.hpp"
#include "drainit/relay/receipts.hpp"

namespace drainit {

struct RelayState;

/// One client connection, and its own connection to the app. Two Pipes do the I/O, a Conversation says what goes into
/// them, and this carries that out and decides when it is all over.
///
/// It lives in `RelayState::connections`. Any public function but `work` may end it, and then erases it from there.
class RelayConnection final : PolledSocket::Owner {
public:
  RelayConnection(RelayState& shared, Fd client, std::unique_ptr<Dial> dial);
  RelayConnection(const RelayConnection&) = delete;
  RelayConnection& operator=(const RelayConnection&) = delete;
  ~RelayConnection() = default;

  void start(std::list<RelayConnection>::iterator place) noexcept;
  /// Time has passed, or the drain has entered another stage.
  void tick() noexcept;
  /// drainit is about to exit.
  void abandon() noexcept;

  [[nodiscard]] Work work() const;

private:
  enum class State : std::uint8_t {
    dialling,   ///< The app has yet to accept. The client's first bytes wait in the queue.
    open,       ///< Bytes pass both ways.
    flushing,   ///< The client's last bytes are in the queue.
    lingering,  ///< They are in the kernel. To close now could reset the connection and destroy them.
    closed,
  };

  enum class Closing { gently, with_reset };

  template <class Action>
  void handle(Action action) noexcept;
  void on_ready(PolledSocket& socket) noexcept override;

  void dial();
  void tick_conversation();
  void advance();
  void pump(Side from);
  std::size_t read_size(Side from);
  void move_some(Side from);
  void enforce_limits();
  void carry_out();
  void end_from_app(bool abrupt);
  void wind_up();
  void wait_out();
  void watch_backlog(Pipe& pipe);
  void close(Closing how) noexcept;
  void update_totals() noexcept;

  [[nodiscard]] bool may_read(Side from) const;
  Pipe& pipe_from(Side side) { return side == Side::client ? upstream_ : downstream_; }

  RelayState* shared_;
  std::list<RelayConnection>::iterator place_;
  PolledSocket client_;
  PolledSocket app_;
  Pipe upstream_{client_, app_};
  Pipe downstream_{app_, client_};
  std::unique_ptr<Dial> dial_;  ///< Only while dialling.
  Conversation conversation_;
  Receipts receipts_;
  BufferSizer buffer_sizer_;

  Time active_;                     ///< When bytes last moved.
  std::uint64_t acknowledged_ = 0;  ///< By the client, when last looked at.
  std::uint64_t owed_ = 0;          ///< Any bytes for the client beyond these are the relay's own farewell.
  int cut_if_listening_ = 0;        ///< Unanswered requests of a client that may or may not have given up.
  State state_ = State::dialling;
  Delivery delivery_ = Delivery::whole;

  // Its part in the totals of RelayState.
  std::size_t queued_ = 0;
  std::size_t carried_ = 0;
  bool busy_ = false;
};

}  // namespace drainit
