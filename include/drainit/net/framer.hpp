#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace drainit {

/// What drainit needs to know of a message's head.
struct Head {
  boost::beast::http::verb method = boost::beast::http::verb::unknown;
  int status = 0;
  bool event_stream = false;
};

/// Finds where HTTP/1.x messages and their heads end, in bytes that arrive in any pieces. It keeps no body.
template <bool IsRequest>
class Framer {
public:
  enum class Event { none, head, end, error };

  /// `limit` bounds a head, a chunk header or a trailer.
  explicit Framer(std::uint32_t limit) : limit_(limit) {}

  /// Consumes `bytes` up to the next event, or all of them. Every message gives `head` and then `end`, even if no
  /// bytes lie between. After `error` it is of no more use.
  Event feed(std::string_view& bytes);

  /// The memory that it holds for something incomplete.
  [[nodiscard]] std::size_t carried() const { return carried_.size(); }
  /// Frees that. It is of no more use afterwards.
  void give_up() { std::string().swap(carried_); }

  /// Says that the next message has no body, whatever its head claims.
  void expect_no_body() { no_body_ = true; }
  /// Has the target of each request stored in `target`.
  void keep_target(std::string& target) { target_ = &target; }

  [[nodiscard]] bool in_message() const { return parser_.has_value(); }
  [[nodiscard]] bool in_body() const { return parser_ && parser_->is_header_done(); }
  // These three hold from `head` until `end`.
  [[nodiscard]] const Head& head() const { return parser_->head; }
  [[nodiscard]] bool has_body() const { return !parser_->is_done(); }
  [[nodiscard]] bool keeps_alive() const { return parser_->keep_alive(); }
  /// Whether this is a body that only the end of the connection ends.
  [[nodiscard]] bool ends_at_close() const { return in_body() && parser_->need_eof(); }

private:
  using Error = boost::beast::error_code;
  using Text = boost::beast::string_view;
  using Field = boost::beast::http::field;

  struct Parser final : boost::beast::http::basic_parser<IsRequest> {
    Head head;
    std::string* target = nullptr;

    void on_request_impl(boost::beast::http::verb method, Text name, Text path, int version, Error& error) override;
    void on_response_impl(int status, Text reason, int version, Error& error) override;
    void on_field_impl(Field field, Text name, Text value, Error& error) override;
    // NOLINTBEGIN(readability-named-parameter)
#if BOOST_VERSION >= 109000
    void on_trailer_field_impl(Field, Text, Text, Error&) override {}
#endif
    void on_header_impl(Error&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
    std::size_t on_body_impl(Text body, Error&) override {
      return body.size();
    }
    void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
    std::size_t on_chunk_body_impl(std::uint64_t, Text body, Error&) override {
      return body.size();
    }
    void on_finish_impl(Error&) override {}
    // NOLINTEND(readability-named-parameter)
  };

  void begin_message();
  bool parse_some(std::string_view& bytes);

  std::optional<Parser> parser_;
  std::string carried_;  ///< The start of something that Beast can only parse whole.
  std::string* target_ = nullptr;
  std::uint32_t limit_;
  bool no_body_ = false;
};

extern template class Framer<true>;
extern template class Framer<false>;

}  // namespace drainit
