// Signals and orphans by the thousand.
#include <spawn.h>
#include <sys/wait.h>

#include "support/check.hpp"

namespace drainit::test {
namespace {

TEST_CASE("100,000 signals all arrive") {
  Program init(either_place() + drainit_now({"sh", "-c", puppet() + " count 2000"}));
  init.await("ready");
  const int pid = init.pid();
  // In batches, since the kernel merges real-time signals once a user has RLIMIT_SIGPENDING of them waiting.
  for (int batch = 1; batch <= 50; ++batch) {
    for (int sent = 0; sent < 2000; ++sent) ::kill(pid, SIGRTMIN);
    init.await("batch done", batch);
  }
  CHECK(init.stop() == 0);
  CHECK(init.printed("counted 100000"));
}

TEST_CASE("100,000 orphans are all reaped") {
  Program init(either_place() + drainit_now({puppet(), "orphans", "100000"}));
  // On a busy machine, all of them take longer than one wait may.
  for (int batch = 1; batch <= 10; ++batch) init.await("made 10000", batch);
  init.await("ready");
  eventually("no zombie is left", [&] { return children_of(init.pid()).size() == 1; });
  CHECK(init.stop() == 0);
}

TEST_CASE("SIGTERM at any moment of start-up" * needs_plain_build()) {
  Words command = drainit_now({"-q", "sleep", "100"});
  const std::vector<char*> argv = pointers_to(command);
  for (int round = 0; round < 10000; ++round) {
    int pid = 0;
    REQUIRE(::posix_spawn(&pid, argv[0], nullptr, nullptr, argv.data(), environ) == 0);
    for (const Time moment = Clock::now() + round * 200ns; Clock::now() < moment;) {
    }
    ::kill(pid, SIGTERM);
    int status = 0;
    ::waitpid(pid, &status, 0);
    // Before drainit's first instruction the signal ends it, and there is no command yet.
    REQUIRE((WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status)) == 143);
  }
  CHECK(run({"pgrep", "-x", "sleep"}).output.empty());
}

}  // namespace
}  // namespace drainit::test
