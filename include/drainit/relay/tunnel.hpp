#pragma once

#include "drainit/relay/frame_reader.hpp"
#include "drainit/relay/protocol.hpp"

namespace drainit {

/// Bytes that the relay cannot follow. It never changes or ends them. It takes work to be in flight while the client
/// spoke last, or while bytes are moving.
class Tunnel : public Protocol {
public:
  /// How long after its last byte a tunnel counts as moving.
  static constexpr Duration moving_time = 1s;

  Tunnel(Time now, Side spoke_last) : moved_(now), spoke_last_(spoke_last) {}

  void from_client(std::string_view& bytes, Step& step) override;
  void from_app(std::string_view& bytes, Step& step) override;
  void app_ended(bool abrupt, Step& step) override;
  void tick(Step& step) override;
  [[nodiscard]] Work work(const Drain& drain, Time now) const override;
  [[nodiscard]] bool close_means_complete() const override { return true; }
  [[nodiscard]] std::uint64_t opaque_ahead(Side /*from*/) const override { return UINT64_MAX; }
  void skip(Side from, std::size_t size, Step& step) override;

protected:
  virtual void observe(Side from, std::string_view bytes, Time now);

  Time moved_;
  Side spoke_last_;
};

/// A tunnel that reads the headers of TLS records, since not every record is a turn in the conversation. Above all, a
/// TLS 1.3 server sends session tickets just as the first request arrives, and they must not pass for its answer.
class TlsTunnel final : public Tunnel {
public:
  explicit TlsTunnel(Time now);
  [[nodiscard]] std::uint64_t opaque_ahead(Side /*from*/) const override { return 0; }

private:
  enum class Session : std::uint8_t {
    clear_handshake,
    encrypted_handshake,  ///< TLS 1.3 disguises this part as application data.
    opening,              ///< The app may send tickets, and the SETTINGS of HTTP/2, ahead of its first answer.
    answered,
  };

  void observe(Side from, std::string_view bytes, Time now) override;
  bool is_turn(Side from, std::uint64_t size);

  FrameReader client_records_;
  FrameReader app_records_;
  std::uint64_t ticket_size_ = 0;
  Session session_ = Session::clear_handshake;
  bool settings_seen_ = false;
  bool version_1_3_ = false;
};

}  // namespace drainit
