#include "drainit/http/head.hpp"

#include "drainit/http/proxy_header.hpp"
#include "talk.hpp"

namespace drainit::test {
namespace {

TEST_CASE("only Connection and Keep-Alive change") {
  CHECK(with_connection_close(
            "HTTP/1.1 200 OK\r\nconnection: Keep-Alive,\r\n X-Hop\r\nX-Connection: a\r\nKEEP-ALIVE: 5\r\n\r\n") ==
        "HTTP/1.1 200 OK\r\nX-Connection: a\r\nConnection: X-Hop, close\r\n\r\n");
}

TEST_CASE("a head says how its body ends") {
  using enum Head::Body;
  for (const auto& [fields, of_request, of_response] : std::vector<std::tuple<std::string, Head::Body, Head::Body>>{
           {"", none, until_close},
           {"Content-Length: 0\r\n", none, none},
           {"Content-Length: 5\n", sized, sized},
           {"Content-Length: 5\r\nContent-Length: 5\r\n", sized, sized},
           {"Content-Length: 5\r\nConnection: a; b\r\n", sized, sized},
           {"Transfer-Encoding: gzip, Chunked\r\n", chunked, chunked},
           {"Transfer-Encoding: chunked, gzip\r\n", ambiguous, until_close},
           {"Transfer-Encoding : chunked\r\n", ambiguous, ambiguous},
           {"Transfer-Encoding: gzip\r\nContent-Length: 5\r\n", ambiguous, ambiguous},
           {"Transfer-Encoding: chunked\r\nContent-Length: 5\r\n", ambiguous, ambiguous},
           {"Content-Length: -5\r\n", ambiguous, ambiguous},
           {"Content-Length: 99999999999999999999\r\n", ambiguous, ambiguous}}) {
    const std::string rest = fields + "\r\n";
    CAPTURE(rest);
    CHECK(parse_head(Message::request, "POST / HTTP/1.1\r\n" + rest).value().body == of_request);
    CHECK(parse_head(Message::response, "HTTP/1.1 200 OK\r\n" + rest).value().body == of_response);
  }
}

TEST_CASE("a PROXY header is measured as soon as it can be") {
  CHECK(proxy_header_size("GET") == 0U);
  CHECK(proxy_header_size("PROPFIND") == 0U);
  CHECK(proxy_header_size("PROXY / HTTP/1.1\r\n") == 0U);
  CHECK(proxy_header_size("\r\n\r\nGET") == 0U);
  CHECK(proxy_header_size("PROXY TCP4" + std::string(100, ' ')) == 0U);
  CHECK(proxy_header_size("PROXY UNKNOWN\r\nGET") == 15U);
  CHECK_FALSE(proxy_header_size(proxy_v1.substr(0, proxy_v1.size() - 1)).has_value());
  CHECK_FALSE(proxy_header_size(proxy_v2().substr(0, 15)).has_value());
  CHECK(proxy_header_size(proxy_v2("more").substr(0, 16)) == 32U);
}

TEST_CASE("a PROXY header is written for either family") {
  using boost::asio::ip::make_address;
  CHECK(proxy_header({make_address("192.0.2.1"), 1000}, {make_address("192.0.2.2"), 80}) == proxy_v2());
  CHECK(proxy_header({make_address("::1"), 1}, {make_address("::2"), 2}).substr(12) ==
        big_endian(0x21210024, 4) + big_endian(1, 16) + big_endian(2, 16) + big_endian(0x00010002, 4));
}

}  // namespace
}  // namespace drainit::test
