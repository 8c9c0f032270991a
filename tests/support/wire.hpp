// Frames of HTTP/2, WebSocket and TLS, and PROXY headers, for tests that play a peer byte by byte.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "drainit/http/bytes.hpp"

namespace drainit::test {

inline constexpr std::string_view get_request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n";
inline constexpr std::string_view ok_response =
    "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=5\r\nContent-Length: 2\r\n\r\nok";
inline constexpr std::string_view closing_response =
    "HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok";

inline constexpr std::string_view event_source_request =
    "GET / HTTP/1.1\r\nAccept: text/event-stream\r\nCache-Control: no-cache\r\n\r\n";
inline constexpr std::string_view event_stream_head =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream; charset=utf-8\r\nTransfer-Encoding: chunked\r\n\r\n";
inline constexpr std::string_view last_chunk = "0\r\n\r\n";

inline std::string chunk(std::string_view data) {
  return fmt::format("{:x}\r\n{}\r\n", data.size(), data);
}

inline constexpr std::string_view proxy_v1 = "PROXY TCP4 192.0.2.1 192.0.2.2 1000 80\r\n";

/// For the same addresses. `extra` stands for the optional fields.
inline std::string proxy_v2(std::string_view extra = "") {
  return std::string("\r\n\r\n\0\r\nQUIT\n\x21\x11", 14) + big_endian(12 + extra.size(), 2) +
         big_endian(0xc0000201c0000202, 8) + big_endian(1000, 2) + big_endian(80, 2) + std::string(extra);
}

inline std::string tls_record(int type, std::size_t size) {
  return static_cast<char>(type) + big_endian(0x0303, 2) + big_endian(size, 2) + std::string(size, 'x');
}

namespace h2 {

inline constexpr std::string_view preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
inline constexpr unsigned any_stream = 0x7fffffff;
enum Type { data = 0, headers = 1, rst_stream = 3, settings = 4, ping = 6, goaway = 7, continuation = 9 };
enum Flag { end_stream = 1, end_headers = 4 };

inline std::string frame(Type type, int flags, unsigned stream, std::string_view payload = "") {
  return big_endian(payload.size(), 3) + static_cast<char>(type) + static_cast<char>(flags) + big_endian(stream, 4) +
         std::string(payload);
}

/// A request or a response with no body.
inline std::string message(unsigned stream) {
  return frame(headers, end_stream | end_headers, stream, "fields");
}

inline std::string go_away(unsigned last_stream) {
  return frame(goaway, 0, 0, big_endian(last_stream, 4) + big_endian(0, 4));
}

inline std::string server_hello() {
  return frame(settings, 0, 0);
}

inline std::string client_hello() {
  return std::string(preface) + frame(settings, 0, 0);
}

}  // namespace h2

namespace ws {

inline constexpr std::string_view request = "GET / HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
inline constexpr std::string_view response =
    "HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: WebSocket\r\n\r\n";
/// The first byte of a frame.
enum Start { first_part = 0x02, middle_part = 0x00, last_part = 0x80, whole = 0x82, close = 0x88, ping = 0x89 };

/// A client's frames have a mask.
inline std::string frame(Start start, std::string payload, std::string_view mask = "") {
  const std::size_t size = payload.size();
  const std::size_t mask_bit = mask.empty() ? 0 : 0x80;
  const std::string length = size < 126     ? big_endian(mask_bit | size, 1)
                             : size < 65536 ? big_endian(mask_bit | 126U, 1) + big_endian(size, 2)
                                            : big_endian(mask_bit | 127U, 1) + big_endian(size, 8);
  for (std::size_t at = 0; !mask.empty() && at < size; ++at)
    payload[at] = static_cast<char>(payload[at] ^ mask[at % 4]);
  return static_cast<char>(start) + length + std::string(mask) + payload;
}

inline std::string close_frame(unsigned code, std::string_view mask = "") {
  return frame(close, big_endian(code, 2), mask);
}

/// What the relay sends to the app.
inline std::string going_away() {
  return close_frame(1001, "\x5a\xa5\x5a\xa5");
}

}  // namespace ws
}  // namespace drainit::test
