#include "drainit/relay/tunnel.hpp"

#include <utility>

#include "drainit/http/bytes.hpp"

namespace drainit {
namespace {

constexpr std::uint8_t record_header_size = 5;
constexpr std::uint64_t alert_record = 21;
constexpr std::uint64_t data_record = 23;
constexpr std::uint64_t encrypted_alert_size = 19;  // Two bytes, the real type and a 16-byte tag.
constexpr std::uint64_t largest_ticket = 512;

std::uint64_t record_size(std::string_view header) {
  return read_big_endian(header.substr(3));
}

}  // namespace

void Tunnel::from_client(std::string_view& bytes, Step& step) {
  if (!bytes.empty()) observe(Side::client, bytes, step.now);
  step.to_app.append(std::exchange(bytes, {}));
}

void Tunnel::from_app(std::string_view& bytes, Step& step) {
  if (!bytes.empty()) observe(Side::app, bytes, step.now);
  step.to_client.append(std::exchange(bytes, {}));
}

void Tunnel::skip(Side from, std::size_t /*size*/, Step& step) {
  observe(from, {}, step.now);
}

void Tunnel::observe(Side from, std::string_view /*bytes*/, Time now) {
  moved_ = now;
  spoke_last_ = from;
}

void Tunnel::app_ended(bool abrupt, Step& step) {
  if (spoke_last_ == Side::client || (abrupt && step.now < moved_ + moving_time)) ++step.losses.tunnels;
}

void Tunnel::tick(Step& step) {
  if (step.backlog) moved_ = step.now;
}

Work Tunnel::work(const Drain& /*drain*/, Time now) const {
  return {spoke_last_ == Side::client || now < moved_ + moving_time ? Work::Kind::tunnel : Work::Kind::none};
}

TlsTunnel::TlsTunnel(Time now)
    : Tunnel(now, Side::app),
      client_records_(record_header_size, record_size),
      app_records_(record_header_size, record_size) {}

void TlsTunnel::observe(Side from, std::string_view bytes, Time now) {
  FrameReader& records = from == Side::client ? client_records_ : app_records_;
  moved_ = now;
  for (auto event = records.next(bytes); event != FrameReader::Event::none; event = records.next(bytes)) {
    if (event != FrameReader::Event::end) continue;
    const std::uint64_t type = records.number(0, 1);
    const std::uint64_t size = records.number(3, 2);
    if (type == alert_record || (type == data_record && size == encrypted_alert_size)) {
      // An alert ends the session on purpose. Only a client that still awaits an answer can lose by it.
      moved_ = long_ago;
      if (from == Side::client) spoke_last_ = Side::app;
    } else if (type == data_record && !is_handshake(from, size)) {
      spoke_last_ = from;
    }
  }
}

/// Judges a record of application data. To take an answer for a ticket costs only time.
bool TlsTunnel::is_handshake(Side from, std::uint64_t size) {
  switch (handshake_) {
    case Handshake::in_clear: handshake_ = from == Side::app ? Handshake::encrypted : Handshake::over; break;
    case Handshake::encrypted:
      if (from == Side::client) handshake_ = Handshake::tickets;  // This is its Finished.
      break;
    case Handshake::tickets:
      if (from == Side::client) return false;
      if (ticket_size_ == 0 && size <= largest_ticket) ticket_size_ = size;
      if (size != ticket_size_) handshake_ = Handshake::over;
      break;
    case Handshake::over: break;
  }
  return handshake_ != Handshake::over;
}

}  // namespace drainit
