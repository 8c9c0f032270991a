// Whole stops on drawn trees, with no delay and a deadline of 20 s, so that the last call is at 15 s.
#include "drainit/stop/plan.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "trees.hpp"

namespace drainit::test {
namespace {

/// The tree from a time on.
using History = std::vector<std::pair<Duration, Drawing>>;

/// "0s:TERM>2 1s:TERM>3"
std::string signals_in(const History& history, int signal = SIGTERM) {
  constexpr Time start{1000s};
  StopPlan plan(tree_of(history.front().second),
                {.command = 2, .signal = signal, .schedule = {start, start, start + 10s, start + 15s, start + 20s}});
  std::string text;
  const auto note = [&](Duration time, const Orders& orders) {
    for (const Orders::Delivery& delivery : orders.deliveries) {
      text += fmt::format("{}{}:{}>{}", text.empty() ? "" : " ", duration_text(time), signal_name(delivery.signal),
                          delivery.to->pid);
    }
  };
  note(0s, plan.begin(start, start));
  auto current = history.begin();
  for (Duration time = 0s; time < 20s; time += 100ms) {
    if (std::next(current) != history.end() && time >= std::next(current)->first) ++current;
    const ProcessTree tree = tree_of(current->second);
    do {
      note(time, plan.step(start + time, tree).value());
    } while (plan.due() <= start + time);
  }
  return text;
}

TEST_CASE("who is signalled when") {
  struct Case {
    std::string name;
    History history;
    std::string expected;
    int signal = SIGTERM;
  };
  for (const Case& example : std::vector<Case>{
           {"a program's children are never signalled while it lives",
            {{0s, {"2 1 app TERM", "3 2 helper TERM listens"}}},
            "0s:TERM>2"},
           {"but for a lone server with clients, just before the deadline",
            {{0s, {"2 1 app TERM", "3 2 web TERM serves"}}},
            "0s:TERM>2 19s:TERM>3"},
           {"side processes go after the app, and readers last",
            {{0s, {"2 1 sh", "3 2 side & TERM", "4 2 app >a TERM", "5 2 pretty <a TERM"}},
             {100ms, {"3 1 side & TERM", "4 1 app >a TERM", "5 1 pretty <a TERM"}},
             {3s, {"3 1 side & TERM", "5 1 pretty <a TERM"}},
             {5s, {"5 1 pretty <a TERM"}}},
            "0s:TERM>2 0s:TERM>4 3s:TERM>3 7s:TERM>5"},
           {"a script under a runner is suspended, and the runner has time to leave",
            {{0s, {"2 1 npm TERM", "3 2 sh", "4 3 app"}}, {1s, {"2 1 npm TERM", "3 2 sh"}}, {2s, {"2 1 npm TERM"}}},
            "0s:STOP>3 0s:TERM>4 1s:TERM>3 1s:CONT>3 2.5s:TERM>2"},
           {"a runner's next step may finish",
            {{0s, {"2 1 npm TERM", "3 2 app"}}, {1s, {"2 1 npm TERM", "4 2 poststart"}}},
            "0s:TERM>3 15s:TERM>4"},
           {"a server behind a trap", {{0s, {"2 1 sh TERM", "3 2 web TERM listens"}}}, "0s:TERM>2 1s:TERM>3"},
           {"unless it closes its port",
            {{0s, {"2 1 sh TERM", "3 2 web TERM listens"}}, {500ms, {"2 1 sh TERM", "3 2 web TERM"}}},
            "0s:TERM>2"},
           {"or the trap is running",
            {{0s, {"2 1 sh TERM", "3 2 web TERM listens"}},
             {500ms, {"2 1 sh TERM", "3 2 web TERM listens", "4 2 backup"}}},
            "0s:TERM>2"},
           {"one that is still starting",
            {{0s, {"2 1 sh TERM", "3 2 web TERM"}}, {2500ms, {"2 1 sh TERM", "3 2 web TERM listens"}}},
            "0s:TERM>2 3s:TERM>3"},
           {"tail -f behind a trap", {{0s, {"2 1 sh TERM", "3 2 tail"}}}, "0s:TERM>2 1s:TERM>3"},
           {"a job that has a port for its metrics",
            {{0s, {"2 1 sh TERM", "3 2 job exposed"}}},
            "0s:TERM>2 15s:TERM>3"},
           {"a worker that starts late",
            {{0s, {"2 1 sh TERM", "3 2 step"}}, {1s, {"2 1 sh TERM", "4 2 worker & TERM"}}},
            "0s:TERM>2 15s:TERM>4"},
           {"a clean-up with a handler",
            {{0s, {"2 1 sh TERM", "3 2 step"}}, {1s, {"2 1 sh TERM", "4 2 backup TERM"}}},
            "0s:TERM>2 19s:TERM>4"},
           {"a step behind a trap", {{0s, {"2 1 sh TERM", "3 2 step"}}}, "0s:TERM>2 15s:TERM>3"},
           {"a server that starts late",
            {{0s, {"2 1 sh TERM", "3 2 step"}}, {1s, {"2 1 sh TERM", "4 2 web & listens"}}},
            "0s:TERM>2 15s:TERM>4"},
           {"or is exec'd late",
            {{0s, {"2 1 sh TERM", "3 2 step"}}, {1s, {"2 1 web listens"}}},
            "0s:TERM>2 15s:TERM>2"},
           {"an orphan whose parent had no handler",
            {{0s, {"2 1 launcher", "3 2 app TERM"}}, {1s, {"3 1 app TERM"}}},
            "0s:TERM>2 1s:TERM>3"},
           {"one that has not woken",
            {{0s, {"2 1 sh TERM", "3 2 app & TERM idle"}}, {1s, {"3 1 app & TERM idle"}}},
            "0s:TERM>2 1s:TERM>3"},
           {"one whose script has no kill",
            {{0s, {"2 1 sh TERM gentle", "3 2 web & TERM listens"}}, {1s, {"3 1 web & TERM listens"}}},
            "0s:TERM>2 3s:TERM>3"},
           {"one that keeps its port",
            {{0s, {"2 1 sh TERM", "3 2 web & TERM listens"}}, {1s, {"3 1 web & TERM listens"}}},
            "0s:TERM>2 15s:TERM>3"},
           {"one that is starved of CPU",
            {{0s, {"2 1 sh TERM gentle", "3 2 web & TERM listens"}},
             {1s, {"3 1 web & TERM listens busy"}},
             {6s, {"3 1 web & TERM"}}},
            "0s:TERM>2"},
           {"one that has dropped its handler",
            {{0s, {"2 1 sh TERM", "3 2 worker & TERM"}}, {1s, {"3 1 worker &"}}},
            "0s:TERM>2"},
           {"one that its parent did not wait for",
            {{0s, {"2 1 sh TERM", "3 2 worker & TERM"}}, {1s, {"3 1 worker & TERM"}}},
            "0s:TERM>2 15s:TERM>3"},
           {"one whose parent waited for another",
            {{0s, {"2 1 sh TERM", "3 2 side & TERM", "4 2 app & TERM"}}, {1s, {"3 1 side & TERM"}}},
            "0s:TERM>2 8s:TERM>3"},
           {"a launcher's orphan does not wait for the round",
            {{0s, {"2 1 master TERM", "3 2 sh-c", "4 3 app TERM idle"}},
             {1s, {"2 1 master TERM", "4 1 app TERM idle"}}},
            "0s:TERM>2 1s:TERM>4"},
           {"a program's helper does",
            {{0s, {"2 1 master TERM", "3 2 app TERM", "4 3 helper TERM idle"}},
             {1s, {"2 1 master TERM", "4 1 helper TERM idle"}}},
            "0s:TERM>2 15s:TERM>4"},
           {"a shell that holds SIGINT behind a step",
            {{0s, {"2 1 sh", "3 2 job"}}},
            "0s:INT>2 15s:TERM>2 15s:INT>3",
            SIGINT},
       }) {
    CHECK_MESSAGE(signals_in(example.history, example.signal) == example.expected, example.name);
  }
}

TEST_CASE("the exit status") {
  using enum Share;
  struct Case {
    std::string name;
    int command;
    std::vector<std::pair<Share, std::optional<int>>> jobs;
    int expected;
  };
  for (const Case& example :
       std::vector<Case>{{"the app behind a halted script", 143, {{app, 0}}, 0},
                         {"the app's failure first", 143, {{side, 1}, {app, 7}}, 7},
                         {"a side job that was cut short", 143, {{side, 143}, {app, 0}}, 143},
                         {"no job that counts", 143, {}, 143},
                         {"an app that was reaped unseen", 2, {{app, {}}}, 2},
                         {"a trap's own 0", 0, {{app, 0}, {behind_trap, 143}}, 0},
                         {"a trap's 143 never becomes 0", 143, {{app, 143}, {behind_trap, 0}, {behind_trap, 1}}, 143},
                         {"but gives way to its app's failure", 143, {{app, 143}, {behind_trap, 7}}, 7}}) {
    ExitStatus status(SIGTERM);
    Pid pid = 1;
    for (const auto& [share, code] : example.jobs) status.assign({.pid = ++pid}, share);
    pid = 1;
    for (const auto& [share, code] : example.jobs) {
      if (++pid; code) status.ended(pid, {*code});
    }
    CHECK_MESSAGE(status.status({example.command}) == example.expected, example.name);
  }
}

}  // namespace
}  // namespace drainit::test
