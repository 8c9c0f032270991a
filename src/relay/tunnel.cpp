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

// What encryption adds to a record with AES-GCM.
constexpr std::uint64_t overhead_1_2 = 24;
constexpr std::uint64_t overhead_1_3 = 17;
constexpr std::uint64_t largest_settings = 64;

/// Whether so many bytes are likely to be a WebSocket's ping or pong, or HTTP/2's acknowledgement of SETTINGS (9),
/// WINDOW_UPDATE (13) or PING (17), alone or with that acknowledgement. Those neither ask nor answer.
bool is_housekeeping(std::uint64_t size) {
  return size <= 9 || size == 13 || size == 17 || size == 22 || size == 26;
}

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
  if (spoke_last_ == Side::client || (abrupt && step.now < moved_ + moving_time)) {
    ++step.losses.tunnels;
  } else if (abrupt && moved_ != long_ago) {
    ++step.losses.idle_tunnels;
  }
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
    } else if (type == data_record && is_turn(from, size)) {
      spoke_last_ = from;
    }
  }
}

/// Judges a record of application data. To miss an answer costs only time.
bool TlsTunnel::is_turn(Side from, std::uint64_t size) {
  if (session_ == Session::clear_handshake) {
    version_1_3_ = from == Side::app;
    session_ = version_1_3_ ? Session::encrypted_handshake : Session::opening;
  }
  if (session_ == Session::encrypted_handshake) {
    if (from == Side::client) session_ = Session::opening;  // This is its Finished.
    return false;
  }
  const std::uint64_t plain_size = size - std::min(size, version_1_3_ ? overhead_1_3 : overhead_1_2);
  if (session_ == Session::opening && from == Side::app) {
    if (is_housekeeping(plain_size) || (plain_size <= largest_settings && !settings_seen_)) {
      settings_seen_ = true;
      return false;
    }
    if (version_1_3_ && ticket_size_ == 0 && plain_size > largest_settings && size <= largest_ticket)
      ticket_size_ = size;
    if (size == ticket_size_) return false;
    session_ = Session::answered;
  }
  return !is_housekeeping(plain_size);
}

}  // namespace drainit
