#include "drainit/relay/event_feed.hpp"

#include <utility>

namespace drainit {

// A line ends in CR, LF or both. A blank line ends an event, and a line that starts with a colon is only a comment.
void EventFeed::read(std::string_view data) {
  for (const char byte : data) {
    if (std::exchange(after_return_, byte == '\r') && byte == '\n') continue;
    const bool ends_line = byte == '\r' || byte == '\n';
    if (line_empty_ && byte != ':') in_event_ = !ends_line;
    line_empty_ = ends_line;
  }
}

}  // namespace drainit
