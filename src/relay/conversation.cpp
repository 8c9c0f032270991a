#include "drainit/relay/conversation.hpp"

#include <utility>

#include "drainit/core/text.hpp"

namespace drainit {
namespace {

/// The bytes for the client. While they are one unchanged run of the input, nothing is copied.
class Output {
public:
  Output(std::string_view input, std::string& scratch) : run_(input.substr(0, 0)), scratch_(&scratch) {}

  void pass(std::string_view part) {
    if (!copied_ && part.data() == run_.data() + run_.size()) {
      run_ = {run_.data(), run_.size() + part.size()};
    } else {
      insert(part);
    }
  }

  void insert(std::string_view text) {
    if (text.empty()) return;
    if (!std::exchange(copied_, true)) scratch_->assign(run_);
    scratch_->append(text);
  }

  [[nodiscard]] std::string_view bytes() const { return copied_ ? *scratch_ : run_; }

private:
  std::string_view run_;
  std::string* scratch_;
  bool copied_ = false;
};

/// Removes and returns one line of a head, together with any lines folded onto it.
std::string_view next_field(std::string_view& head) {
  std::size_t end = 0;
  do {
    end = std::min(head.find('\n', end), head.size() - 1) + 1;
  } while (end < head.size() && (head[end] == ' ' || head[end] == '\t'));
  const std::string_view field = head.substr(0, end);
  head.remove_prefix(end);
  return field;
}

}  // namespace

std::string with_connection_close(std::string_view head) {
  std::string result;
  std::string options;
  head.remove_suffix(2);
  while (!head.empty()) {
    const std::string_view field = next_field(head);
    const std::string name = upper_case(field.substr(0, field.find(':')));
    if (name == "CONNECTION") {
      // Any other option names a header that a proxy must not pass on.
      for (const std::string_view option : words(field.substr(name.size() + 1), ", \t\r\n")) {
        if (upper_case(option) != "KEEP-ALIVE" && upper_case(option) != "CLOSE") options.append(option).append(", ");
      }
    } else if (name != "KEEP-ALIVE") {
      result += field;
    }
  }
  return result + "Connection: " + options + "close\r\n\r\n";
}

std::string_view Conversation::from_client(std::string_view bytes) {
  using Event = Framer<true>::Event;
  using boost::beast::http::verb;
  std::string_view rest = bytes;
  while (!tunnel_ && !requests_lost_) {
    // The client will repeat elsewhere what it sent after `Connection: close`, so the app must not act on it.
    if (closing_ && !requests_.in_message()) return bytes.substr(0, bytes.size() - rest.size());
    const Event event = requests_.feed(rest);
    if (event == Event::none) break;
    if (event == Event::head) {
      const verb method = requests_.head().method;
      pending_.push_back(method == verb::head ? head : method == verb::connect ? connect : other);
    }
    if (event == Event::error || pending_.size() >= pipeline_limit) lose_requests();
  }
  return bytes;
}

void Conversation::lose_requests() {
  requests_.give_up();
  requests_lost_ = true;
  // Earlier requests can still be followed to the end of their responses.
  tunnel_ = tunnel_ || (pending_.empty() && !closing_);
}

std::string_view Conversation::from_app(std::string_view bytes, bool draining, std::string& scratch) {
  using Event = Framer<false>::Event;
  Output output(bytes, scratch);
  while (!tunnel_ && !finished()) {
    if (pending_.empty()) {
      tunnel_ = !bytes.empty() || requests_lost_;  // The app speaks unasked.
      break;
    }
    if (!responses_.in_message() && pending_.front() == head && !bytes.empty()) responses_.expect_no_body();

    const std::string_view before = bytes;
    const bool in_body = responses_.in_body();
    const Event event = responses_.feed(bytes);
    const std::string_view part = before.substr(0, before.size() - bytes.size());

    if (event == Event::none && !in_body) {
      held_ += part;
    } else if (event == Event::head && on_response_head(draining)) {
      output.insert(with_connection_close(std::exchange(held_, {}).append(part)));
    } else {
      output.insert(held_);
      std::string().swap(held_);
      output.pass(part);
    }
    if (event == Event::none) break;
    if (event == Event::end) on_response_end();
    if (event == Event::error) tunnel_ = true;
  }
  if (tunnel_) output.pass(bytes);
  return output.bytes();
}

/// Returns whether this response is to close the connection.
bool Conversation::on_response_head(bool draining) {
  const int status = responses_.head().status;
  interim_ = status / 100 == 1;
  tunnel_ = status == 101 || (pending_.front() == connect && status / 100 == 2);
  const bool next_has_begun = requests_.in_message() && !requests_.in_body();
  closing_ = draining && !interim_ && !tunnel_ && pending_.size() == 1 && !next_has_begun && !requests_lost_;
  return closing_;
}

void Conversation::on_response_end() {
  if (interim_) return;
  pending_.erase(0, 1);
  ++answered_;
}

std::string Conversation::app_ended() {
  if (!tunnel_ && !pending_.empty() && responses_.ends_at_close()) on_response_end();
  return std::exchange(held_, {});
}

bool Conversation::in_flight() const {
  if (tunnel_ || (responses_.in_body() && responses_.head().event_stream)) return false;
  return !pending_.empty() || uploading();
}

}  // namespace drainit
