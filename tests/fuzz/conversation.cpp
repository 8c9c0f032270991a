// The input is pieces with '|' between. The first byte of each says who sends the rest, and whether the drain begins.
#include "drainit/relay/conversation.hpp"

#include "drainit/core/text.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view input) {
  drainit::Conversation conversation;
  std::string scratch;
  std::string app_sent;
  std::string client_got;
  bool draining = false;
  for (const std::string_view word : drainit::words(input, "|")) {
    const std::string piece(word.substr(1));  // A copy, so that ASan sees a read past its end.
    draining = draining || word.front() == '!';
    if (word.front() == '>') {
      const std::string_view passed = conversation.from_client(piece);
      require(piece.starts_with(passed) && (draining || passed == piece));
    } else {
      app_sent += piece;
      client_got += conversation.from_app(piece, draining, scratch);
    }
  }
  client_got += conversation.app_ended();
  require(draining || client_got == app_sent);
}
