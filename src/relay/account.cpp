#include "drainit/relay/account.hpp"

#include "drainit/core/text.hpp"

namespace drainit {
namespace {

/// What to change so that each kind of loss does not recur.
std::string advice_on_losses(const Traffic& traffic, const Schedule& schedule, bool closes_websockets) {
  const Losses& losses = traffic.losses;
  std::string advice;
  if (losses.unanswered + losses.tunnels + (closes_websockets ? losses.websockets : 0) > 0) {
    advice += traffic.held_at_limit
                  ? fmt::format("; work outlasted the drain's limit of {}: raise --deadline and the grace period",
                                duration_text(schedule.drain_limit - schedule.began))
                  : "; the app dropped work: see its log, and raise --drain-delay if the work came after its signal";
  }
  if (losses.undelivered > 0) advice += "; clients read too slowly: raise --deadline and the grace period";
  if (losses.late > 0) advice += "; requests met a closed connection: raise --drain-delay";
  if (losses.websockets > 0 && !closes_websockets) {
    advice += "; the app left WebSockets open: close them on its stop signal, or set --close-websockets";
  }
  return advice;
}

}  // namespace

Losses& Losses::operator+=(const Losses& more) {
  unanswered += more.unanswered;
  undelivered += more.undelivered;
  late += more.late;
  tunnels += more.tunnels;
  websockets += more.websockets;
  return *this;
}

void Arrivals::dismissed(Time now) {
  ++away_;
  last_dismissal_ = now;
}

void Arrivals::arrived(Time now) {
  last_returned_ = away_ > 0;
  if (last_returned_) {
    --away_;
    longest_absence_ = std::max(longest_absence_, now - std::min(last_, last_dismissal_));
  }
  last_ = now;
}

bool Arrivals::only_returning() const {
  return last_returned_ && closed_ - last_ <= 2 * longest_absence_ + relay_quiet_time / 2;
}

std::string counted(long long count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Account account_of(const Traffic& traffic, const Schedule& schedule, bool closes_websockets) {
  const Losses& losses = traffic.losses;
  Account account{
      fmt::format("relay: {} served in the drain, {} cut, ", counted(traffic.served, "request"), losses.requests()),
      {{"requests_served", traffic.served},
       {"requests_cut", losses.requests()},
       {"connections_cut", losses.connections()}},
      losses.requests() + losses.connections() > 0};
  if (losses.connections() > 0) account.text += counted(losses.connections(), "connection") + " broken off, ";

  if (traffic.arrivals.last() == never) {
    account.text += "no new connection";
  } else {
    const Duration last = traffic.arrivals.last() - schedule.began;
    const Duration delay = schedule.delay_end - schedule.began;
    account.fields.emplace_back("last_connection_ms", milliseconds(last));
    account.text += "last new connection after " + duration_text(last);
    if (traffic.arrivals.only_returning()) {
      account.text += ", from clients that kept coming back: nothing routed them elsewhere";
    } else if (last >= delay * 4 / 5) {
      account.text += fmt::format(", close to or past the delay of {}: raise --drain-delay", duration_text(delay));
    }
  }
  account.text += advice_on_losses(traffic, schedule, closes_websockets);
  return account;
}

}  // namespace drainit
