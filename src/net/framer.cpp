#include "drainit/net/framer.hpp"

#include <utility>

namespace drainit {
namespace {

namespace http = boost::beast::http;

/// Beast waits for CR LF CR LF before it looks at the rest of a split head, so it would wait for ever on one of these.
bool has_bare_line_feed(std::string_view text, std::size_t from) {
  for (std::size_t at = text.find('\n', from); at != std::string_view::npos; at = text.find('\n', at + 1)) {
    if (at == 0 || text[at - 1] != '\r') return true;
  }
  return false;
}

}  // namespace

template <bool IsRequest>
void Framer<IsRequest>::Parser::on_request_impl(http::verb method, Text /*name*/, Text path, int /*version*/,
                                                Error& /*error*/) {
  head.method = method;
  if (target != nullptr) target->assign(path.data(), path.size());
}

template <bool IsRequest>
void Framer<IsRequest>::Parser::on_response_impl(int status, Text /*reason*/, int /*version*/, Error& /*error*/) {
  head.status = status;
}

template <bool IsRequest>
void Framer<IsRequest>::Parser::on_field_impl(Field field, Text /*name*/, Text value, Error& /*error*/) {
  const Text type = "text/event-stream";
  if (field == Field::content_type) head.event_stream = boost::beast::iequals(value.substr(0, type.size()), type);
}

template <bool IsRequest>
void Framer<IsRequest>::begin_message() {
  parser_.emplace();
  parser_->target = target_;
  parser_->header_limit(limit_);
  parser_->body_limit(boost::none);
  parser_->skip(std::exchange(no_body_, false));
}

/// Gives Beast one bite. Returns false if the bytes are not HTTP, or exceed the limit.
template <bool IsRequest>
bool Framer<IsRequest>::parse_some(std::string_view& bytes) {
  const std::size_t carried = carried_.size();
  const std::string_view text = carried == 0 ? bytes : carried_.append(bytes);
  Error error;
  const std::size_t used = parser_->put(boost::asio::const_buffer(text.data(), text.size()), error);

  if (error == http::error::need_more) {
    if (text.size() - used > limit_ || has_bare_line_feed(text, std::max(carried, used))) return false;
    if (carried == 0) {
      carried_ = text.substr(used);
    } else {
      carried_.erase(0, used);
    }
    bytes.remove_prefix(bytes.size());
  } else if (error || used == 0) {
    return false;
  } else if (used >= carried) {
    bytes.remove_prefix(used - carried);
    std::string().swap(carried_);
  } else {
    carried_ = carried_.substr(used, carried - used);
  }
  return true;
}

template <bool IsRequest>
typename Framer<IsRequest>::Event Framer<IsRequest>::feed(std::string_view& bytes) {
  if (!parser_) {
    // Old clients end a body with an extra line end, which RFC 9112 section 2.2 has servers skip.
    if (IsRequest) bytes.remove_prefix(std::min(bytes.find_first_not_of("\r\n"), bytes.size()));
    if (bytes.empty()) return Event::none;
    begin_message();
  }
  while (!parser_->is_done()) {
    if (bytes.empty()) return Event::none;
    const bool had_head = parser_->is_header_done();
    if (!parse_some(bytes)) {
      give_up();
      return Event::error;
    }
    if (!had_head && parser_->is_header_done()) return Event::head;
  }
  parser_.reset();
  return Event::end;
}

template class Framer<true>;
template class Framer<false>;

}  // namespace drainit
