#include "drainit/net/readiness.hpp"

#include <fmt/format.h>

#include "drainit/os/log.hpp"

namespace drainit {
namespace {

constexpr Duration answer_time = 750ms;  // kubelet waits 1 s.
constexpr Duration advice_time = 10s;

// Past a short burst, probes that come faster than this share a verdict.
constexpr Duration search_interval = 20ms;
constexpr Duration request_interval = 250ms;
constexpr int burst = 3;

}  // namespace

Readiness::Readiness(Loop& loop, const Settings& settings, const ProcessScanner& scanner,
                     std::function<void(const std::string&)> settled)
    : settled_(std::move(settled)), least_interval_(search_interval), advice_due_(Clock::now() + advice_time) {
  const ReadyWhen& when = settings.ready_when;
  if (when.kind == ReadyWhen::Kind::http) {
    add(loop, nullptr, when.address, when.path);
    least_interval_ = request_interval;
  } else if (when.kind == ReadyWhen::Kind::tcp) {
    add(loop, &scanner, when.address, "");
  } else if (when.kind == ReadyWhen::Kind::listening) {
    for (const RelaySpec& relay : settings.relays) add(loop, &scanner, {"", relay.app_port}, "");
    if (settings.relays.empty()) add(loop, &scanner, {}, "");
  }
}

void Readiness::add(Loop& loop, const ProcessScanner* scanner, const Address& address, const std::string& path) {
  const auto condition = conditions_.emplace(conditions_.end());
  if (scanner != nullptr) condition->search.emplace(*scanner, address.port);
  if (address.port == 0) return;
  condition->check.emplace(loop, address, path, answer_time,
                           [this, condition](std::string problem, std::string_view /*body*/) {
                             verdict_ = std::move(problem);
                             // A copy, since answering a probe may ask again.
                             if (!verdict_.empty() || judge(std::next(condition))) settled_(std::string(verdict_));
                           });
}

std::optional<std::string> Readiness::ask() {
  for (const Condition& condition : conditions_) {
    if (condition.check && condition.check->running()) return std::nullopt;
  }
  const Time now = Clock::now();
  if (booked_until_ - now > burst * interval_) return verdict_;

  const bool judged = judge(conditions_.begin());
  // Searching a large tree takes a while, and must not crowd out the rest of the loop.
  interval_ = std::max(least_interval_, 4 * (Clock::now() - now));
  booked_until_ = std::max(booked_until_, now) + interval_;
  return judged ? std::optional(verdict_) : std::nullopt;
}

/// Returns false if the verdict has to wait for the app.
bool Readiness::judge(std::list<Condition>::iterator from) {
  for (verdict_.clear(); from != conditions_.end() && verdict_.empty(); ++from) {
    const auto result = from->search ? from->search->check() : ListenerSearch::Result::no_proc;
    if (result == ListenerSearch::Result::no_proc && from->check) {
      from->check->start();
      return false;
    }
    verdict_ = explain(result, from->search->port());
  }
  return true;
}

std::string Readiness::explain(ListenerSearch::Result result, Port port) {
  using Result = ListenerSearch::Result;
  if (result == Result::listening) {
    advice_due_ = never;
    return "";
  }
  if (port != 0) return fmt::format("nothing listens on port {}", port);

  std::string reason = "the command does not listen on a TCP port; if it never will, use --ready-when started";
  if (result != Result::not_listening) {
    reason = fmt::format(
        "cannot see whether the command listens, because {} cannot be read; use --ready-when tcp:PORT "
        "or --ready-when started",
        result == Result::no_proc ? "/proc" : "its /proc/PID/fd");
  }
  const bool overdue = result != Result::not_listening || Clock::now() >= advice_due_;
  if (overdue && !std::exchange(advised_, true)) log::warning("not_ready", "not ready: {}", reason);
  return reason;
}

}  // namespace drainit
