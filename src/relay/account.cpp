#include "drainit/relay/account.hpp"

#include "drainit/core/text.hpp"

namespace drainit {

Account account_of(const Traffic& traffic, Time began, Duration delay) {
  Account account{fmt::format("relay: {} request{} served in the drain, {} cut, ", traffic.served,
                              traffic.served == 1 ? "" : "s", traffic.cut),
                  {{"requests_served", traffic.served}, {"requests_cut", traffic.cut}},
                  traffic.cut > 0};
  if (traffic.last_connection == never) {
    account.text += "no new connection";
    return account;
  }
  const Duration last = traffic.last_connection - began;
  account.fields.emplace_back("last_connection_ms", milliseconds(last));
  account.text += "last new connection after " + duration_text(last);
  if (last >= delay * 4 / 5) {
    account.text += fmt::format(", close to or past the delay of {}: raise --drain-delay", duration_text(delay));
  }
  return account;
}

}  // namespace drainit
