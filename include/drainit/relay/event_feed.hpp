#pragma once

#include <string_view>

namespace drainit {

/// Follows the lines of a text/event-stream body, to know when no event is part way through.
class EventFeed {
public:
  void read(std::string_view data);
  [[nodiscard]] bool between_events() const { return line_empty_ && !in_event_; }

private:
  bool line_empty_ = true;
  bool in_event_ = false;
  bool after_return_ = false;
};

}  // namespace drainit
