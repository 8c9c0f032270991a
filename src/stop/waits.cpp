#include "drainit/stop/waits.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "drainit/core/text.hpp"
#include "drainit/stop/jobs.hpp"
#include "drainit/stop/walk.hpp"

namespace drainit {
namespace {

constexpr Duration trap_time = 1s;
constexpr Duration reaction_time = 2s;  // Under a CPU quota, a server can take over a second to close its port.
constexpr Duration launcher_time = 500ms;
constexpr Duration final_time = 1s;

/// `length` into the wait, but no more than halfway to the deadline.
Time after(Duration length, const Evidence& evidence) {
  return evidence.since + std::min(length, (evidence.schedule.deadline - evidence.since) / 2);
}

Time last_call(const Evidence& evidence) {
  return std::max(evidence.schedule.last_call, after(reaction_time, evidence));
}

Time end_for_blocker(const Evidence& evidence) {
  const auto& [before, tree, job, since, now, schedule, signal] = evidence;
  const Process& shell = tree.parent(job);
  const Foreground foreground = foreground_of(tree, shell);
  // A shell that ignores the signal passes nothing on. One that has started another job is running its trap.
  const bool deaf = shell.ignores(SIGTERM);
  if (!deaf && foreground.job != &job) return never;
  if (schedule.from_keyboard) return since;
  const bool endless =
      idles_beyond(job, schedule.deadline - now) || (tree.job(job).listens && (deaf || foreground.certain));
  return endless ? after(trap_time, evidence) : last_call(evidence);
}

/// Whether its parent may have signalled it and left at once, as `trap 'kill $pid' TERM` does.
bool left_without_waiting(const Evidence& evidence, const Process& then) {
  // A daemon has lost its parent already, and the command, which is the oldest, is who would stop it.
  const Process& root = evidence.before.root();
  const Process& parent =
      then.parent == root.pid ? *evidence.before.children(root).front() : evidence.before.parent(then);
  if (!parent.handled.overlaps({SIGTERM, evidence.signal}) || parent.kind == ProgramKind::runner) return false;
  // A script has no pid for its foreground job, and a program knows nothing of what a shell started before its exec.
  const Foreground foreground = foreground_of(evidence.before, parent);
  if (parent.is_shell() ? foreground.job == &then && foreground.certain : marked_background(then, parent)) return false;
  const Processes& siblings = evidence.before.children(parent);
  return std::none_of(siblings.begin(), siblings.end(), [&](const Process* sibling) {
    return is_service(evidence.before, *sibling) && evidence.tree.find(sibling->id()) == nullptr;
  });
}

Time end_for_orphan(const Evidence& evidence) {
  const Process& orphan = evidence.process;
  const Process* then = evidence.before.find(orphan.id());
  // A signal would have killed a process with no handler, and woken one that has one.
  if (then == nullptr || !(orphan.handled | then->handled).overlaps({SIGTERM, evidence.signal})) return evidence.since;
  if (orphan.cpu_time && orphan.cpu_time == then->cpu_time && !orphan.busy()) return evidence.since;
  // A server soon shows that it has had the signal, if it gets the CPU.
  const bool shows_it = evidence.before.job(*then).listens;
  const bool patient = shows_it ? orphan.busy() : left_without_waiting(evidence, *then);
  return patient ? last_call(evidence) : after(reaction_time, evidence);
}

Time end_for_reader(const Evidence& evidence) {
  const Process* then = evidence.before.find(evidence.process.id());
  const bool surely_handles =
      evidence.process.handled != SignalSet::all() && evidence.tree.job(evidence.process).handles_stop;
  const bool signal_would_cut = then != nullptr && evidence.before.reads_output(*then) && !surely_handles;
  return signal_would_cut ? last_call(evidence) : after(reaction_time, evidence);
}

}  // namespace

Time end_of_wait(Wait wait, const Evidence& evidence) {
  const auto& [before, tree, process, since, now, schedule, signal] = evidence;
  switch (wait) {
    case Wait::blocks_trap: return end_for_blocker(evidence);
    case Wait::holds_interrupt:
      return role_in_stop(tree, process, SIGINT, schedule.deadline - now) == Role::holding ? last_call(evidence)
                                                                                           : since;
    case Wait::started_late:
      // Nobody else will signal a runner's job. A script's may be its clean-up, unless it is a server.
      if (tree.parent(process).kind == ProgramKind::runner)
        return tree.job(process).listens ? since : last_call(evidence);
      return tree.job(process).listens ? last_call(evidence) : never;
    case Wait::not_forwarded: return schedule.deadline - std::min(final_time, (schedule.deadline - since) / 10);
    case Wait::maybe_signalled: return end_for_orphan(evidence);
    case Wait::reader: return end_for_reader(evidence);
    case Wait::launcher: return after(launcher_time, evidence);
  }
  return since;
}

bool has_had_signal(const Evidence& evidence) {
  const Process& process = evidence.process;
  const Process* then = evidence.before.find(process.id());
  if (then == nullptr || then->title != process.title || process.kind != ProgramKind::ordinary) return false;
  const bool closed_port = evidence.before.job(*then).listens && !evidence.tree.job(process).listens;
  const bool dropped_handler = then->caught.has(SIGTERM) && !process.handled.has(SIGTERM);
  return closed_port || dropped_handler;
}

std::string explain(Wait wait, const Evidence& evidence) {
  const Time end = end_of_wait(wait, evidence);
  const bool soon = end <= after(reaction_time, evidence);
  const bool early =
      evidence.now < (wait == Wait::not_forwarded ? evidence.schedule.last_call : after(trap_time, evidence));
  if (end == never || early || (soon && wait != Wait::blocks_trap)) return {};

  std::string_view why;
  switch (wait) {
    case Wait::blocks_trap:
      why = "its script cannot act on the signal until it ends; start it with `exec`, or with `&` and then `wait`";
      break;
    case Wait::holds_interrupt:
      why = "a shell acts on SIGINT only after its current step; use `exec`, or --stop-signal TERM";
      break;
    case Wait::started_late:
      why = "it started after its launcher had the signal; make the trap exit, or check for it before this step";
      break;
    case Wait::not_forwarded:
      why = "it still listens, so its launcher may have kept the signal; start it directly, or use -g";
      break;
    case Wait::maybe_signalled:
      why = "its launcher may have signalled it before leaving; have the launcher signal it and wait for it";
      break;
    case Wait::reader:
      why = "it has not reached the end of its input; close the pipe in every process, or set --leftover-timeout";
      break;
    case Wait::launcher: return {};
  }
  const std::string when = end > evidence.now ? "in " + duration_text(end - evidence.now) : "now";
  return fmt::format("waiting for {}, which gets the signal {}: {}", describe(evidence.process), when, why);
}

}  // namespace drainit
