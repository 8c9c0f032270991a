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
  /// TLS 1.3 disguises the later part of its handshake as application data.
  enum class Handshake : std::uint8_t { in_clear, encrypted, tickets, over };

  void observe(Side from, std::string_view bytes, Time now) override;
  bool is_handshake(Side from, std::uint64_t size);

  FrameReader client_records_;
  FrameReader app_records_;
  std::uint64_t ticket_size_ = 0;
  Handshake handshake_ = Handshake::in_clear;
};

}  // namespace drainit
