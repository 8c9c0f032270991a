#include "drainit/core/app_stop.hpp"

#include <doctest/doctest.h>

#include "drainit/core/sweep.hpp"
#include "trees.hpp"

namespace drainit::test {
namespace {

using Lines = std::vector<std::string>;

constexpr Time start{1000s};
constexpr Ending terminated{0, SIGTERM};

/// A stop of command 2, with 20 s to go.
struct Stop : AppStop {
  explicit Stop(const Lines& lines, int signal = SIGTERM)
      : AppStop(tree_of(lines), {.command = 2, .signal = signal, .deadline = start + 20s}, start) {}

  std::string sent() { return text_of(take_deliveries()); }
  std::string at(Duration time, const Lines& lines) {
    step(start + time, tree_of(lines));
    return sent();
  }
};

TEST_CASE("a runner's status gives way to the app's, if that is known") {
  Stop stop({"2 1 npm", "3 2 app"});
  CHECK(stop.sent() == "TERM>3");
  CHECK_FALSE(stop.app_gone());
  CHECK(stop.at(1s, {"2 1 npm"}).empty());
  CHECK(stop.app_gone());
  stop.ended(2, {1}, true);
  CHECK(stop.status() == 1);
  stop.ended(3, {7}, false);
  CHECK(stop.status() == 7);
}

TEST_CASE("a script is ended, unless a wrapper would see that") {
  CHECK(Stop({"2 1 sh", "3 2 app"}).sent() == "TERM>2 TERM>3");
  CHECK(Stop({"2 1 npm", "3 2 sh", "4 3 app"}).sent() == "STOP>3 TERM>4");
}

TEST_CASE("an unknown launcher") {
  Stop stop({"2 1 python TERM", "3 2 app listens"});
  CHECK(stop.sent() == "TERM>2");
  SUBCASE("that leaves has its app signalled, after a moment") {
    stop.ended(2, {0}, true);
    CHECK(stop.at(0s, {"3 1 app listens"}).empty());
    SUBCASE("if it still listens") {
      CHECK(stop.at(1s, {"3 1 app listens"}) == "TERM>3");
    }
    SUBCASE("but not if it has closed its port") {
      CHECK(stop.at(1s, {"3 1 app"}).empty());
    }
    CHECK_FALSE(stop.app_gone());
    stop.ended(3, {7}, true);
    CHECK(stop.app_gone());
    CHECK(stop.status() == 7);
  }
  SUBCASE("that does nothing has until half the time is gone") {
    CHECK(stop.at(9s, {"2 1 python TERM", "3 2 app listens"}).empty());
    CHECK(stop.at(10s, {"2 1 python TERM", "3 2 app listens"}) == "TERM>3");
  }
}

TEST_CASE("the heir of a launcher that the signal killed is signalled at once") {
  Stop stop({"2 1 python", "3 2 worker TERM"});
  stop.sent();
  stop.ended(2, terminated, true);
  CHECK(stop.at(0s, {"3 1 worker TERM"}) == "TERM>3");
}

TEST_CASE("the helper of an app that ended in good order is only a leftover") {
  Stop stop({"2 1 worker TERM", "3 2 helper TERM"});
  stop.ended(2, {0}, true);
  stop.at(0s, {"3 1 helper TERM"});
  CHECK(stop.app_gone());
  CHECK(stop.status() == 0);
}

TEST_CASE("a listening helper that dies of the signal does not change the app's status") {
  Stop stop({"2 1 worker TERM", "3 2 browser listens"});
  stop.ended(2, {0}, true);
  stop.at(0s, {"3 1 browser listens"});
  stop.at(1s, {"3 1 browser listens"});
  stop.ended(3, terminated, true);
  CHECK(stop.status() == 0);
}

TEST_CASE("a trap over a background app") {
  const std::string shell = "2 1 sh TERM";
  Stop stop({shell, "3 2 app & listens"});
  CHECK(stop.sent() == "STOP>3");
  CHECK(stop.at(1ms, {shell, "3 2 app"}).empty());
  CHECK(stop.at(2ms, {shell, "3 2 app paused"}) == "TERM>2");

  SUBCASE("that forwards is left to it") {
    CHECK(stop.at(4ms, {shell, "3 2 app hit"}) == "CONT>3");
    CHECK(stop.at(15s, {shell, "3 2 app listens"}).empty());
    stop.ended(3, {7}, false);
    CHECK_FALSE(stop.app_gone());
    stop.ended(2, {143}, true);
    CHECK(stop.status() == 7);
  }
  SUBCASE("that exits without forwarding") {
    CHECK(stop.at(100ms, {"3 1 app paused"}).empty());
    CHECK(stop.at(202ms, {"3 1 app paused"}) == "CONT>3 TERM>3");
  }
  SUBCASE("that is busy is trusted") {
    CHECK(stop.at(202ms, {shell, "3 2 app paused", "4 2 sleep"}) == "CONT>3");
    CHECK(stop.at(9s, {shell, "3 2 app listens"}).empty());
  }
  SUBCASE("is resumed even if /proc fails") {
    stop.step_blind();
    CHECK(stop.sent() == "CONT>3");
  }
}

TEST_CASE("a trap that waits behind a foreground job") {
  for (const auto& [job, turn] : {std::pair<std::string, Duration>{"3 2 sleep", 10s}, {"3 2 sleep old", 200ms}}) {
    const Lines lines{"2 1 sh TERM", job};
    Stop stop(lines);
    CHECK(stop.sent() == "TERM>2");
    if (turn > 200ms) CHECK(stop.at(200ms, lines).empty());
    CHECK(stop.at(turn - 1ms, lines).empty());
    CHECK(stop.at(turn, lines) == "TERM>3");
  }
}

TEST_CASE("SIGINT goes to a script and its step, and SIGTERM follows if the script runs on") {
  Stop stop({"2 1 sh INT", "3 2 sleep"}, SIGINT);
  CHECK(stop.sent() == "INT>2 INT>3");
  const Lines later{"2 1 sh INT", "4 2 sleep"};
  CHECK(stop.at(9s, later).empty());
  CHECK(stop.poll_interval());
  CHECK(stop.at(10s, later) == "TERM>2");
  CHECK(stop.at(11s, later).empty());
}

TEST_CASE("the step that gets SIGINT is the one that runs by the time the app is paused") {
  Stop stop({"2 1 sh INT", "3 2 app & listens", "4 2 sleep"}, SIGINT);
  CHECK(stop.sent() == "STOP>3");
  CHECK(stop.at(2ms, {"2 1 sh INT moving", "3 2 app paused"}).empty());
  CHECK(stop.at(4ms, {"2 1 sh INT", "3 2 app paused", "5 2 sleep"}) == "INT>2 INT>5");
}

TEST_CASE("a stop waits for a launcher's shell to come to rest, but not for the app's") {
  CHECK(at_rest(tree_of({"2 1 npm", "3 2 sh", "4 3 app"})));
  CHECK_FALSE(at_rest(tree_of({"2 1 npm", "3 2 sh", "4 3 fork moving"})));
  CHECK(at_rest(tree_of({"2 1 app", "3 2 sh moving"})));
}

TEST_CASE("under job control nothing is paused") {
  CHECK(Stop({"2 1 sh TERM", "3 2 app listens own-group"}).sent() == "TERM>2");
}

TEST_CASE("the sweep signals each leftover once, and spares clean-up, readers and wrappers for a while") {
  Sweep sweep(start, {{2, 0}}, {{3, 0}});
  Lines lines{"2 1 told", "3 1 npm", "4 1 side", "5 4 child paused", "6 1 sh <a", "7 6 sleep <a"};
  CHECK(text_of(sweep.step(start, tree_of(lines))) == "TERM>4 TERM>5 CONT>5");
  lines.insert(lines.end(), {"8 4 clean-up", "9 3 next-step"});
  CHECK(text_of(sweep.step(start + 100ms, tree_of(lines))) == "TERM>9");
  CHECK(text_of(sweep.step(start + 500ms, tree_of(lines))) == "TERM>3");
  CHECK(text_of(sweep.step(start + 1900ms, tree_of(lines))) == "TERM>6 TERM>7");
}

}  // namespace
}  // namespace drainit::test
