#include "drainit/stop/walk.hpp"

#include <algorithm>

#include "drainit/stop/jobs.hpp"

namespace drainit {
namespace {

/// Under any other init, such a step would finish.
bool holds_interrupt(const ProcessTree& tree, const Process& shell, Duration patience) {
  const Process* step = foreground_of(tree, shell).job;
  if (patience <= 0s || step == nullptr || is_service(tree, *step) || shell.ignores(SIGINT)) return false;
  // A `sleep` beside a service is a loop that keeps the container up, which bash would go on with.
  return !step->idle_time || (!idles_beyond(*step, patience) && !is_service(tree, shell));
}

/// /proc does not show what a process does with real-time signals.
bool has_use_for(const Process& process, int signal) {
  return signal > SIGSYS || process.handled.has(signal) || process.ignored.has(signal);
}

Role role_in_forwarding(const ProcessTree& tree, const Process& process, int signal) {
  if (tree.children(process).empty()) return Role::program;
  if (process.kind == ProgramKind::ordinary) {
    // The signal would only kill it, and something below it is the server: it is a launcher.
    const bool launcher = !has_use_for(process, signal) && !process.listens && tree.job(process).listens;
    return launcher ? Role::wrapper : Role::program;
  }
  if (process.is_shell() && process.handled.has(signal)) return Role::trap;
  if (process.kind != ProgramKind::shell) return Role::wrapper;
  // A script that outlived a request to end would go on to its next line.
  return signal == SIGTERM || signal == SIGINT ? Role::program : Role::script;
}

}  // namespace

std::string_view reason(Role role) {
  switch (role) {
    case Role::program: return "the app: signalled";
    case Role::trap: return "a shell with a trap: signalled";
    case Role::holding: return "a shell in the middle of a step: signalled";
    case Role::wrapper: return "a launcher: looked through";
    case Role::script: return "a shell with no trap: halted, so that it starts nothing more";
  }
  return {};
}

std::vector<Visit> walk(const ProcessTree& tree, const Process& top,
                        const std::function<Role(const Process&)>& role_of) {
  std::vector<Visit> visits{{&top, role_of(top)}};
  for (std::size_t at = 0; at < visits.size(); ++at) {
    if (!is_looked_through(visits[at].role)) continue;
    for (const Process* job : main_jobs(tree, *visits[at].process)) visits.push_back({job, role_of(*job)});
  }
  return visits;
}

Role role_in_stop(const ProcessTree& tree, const Process& process, int signal, Duration patience) {
  const bool has_jobs = !tree.children(process).empty();
  // What has a public port of its own is the app, whatever its command line says: `bun server` may be either.
  const bool runs_jobs = process.kind == ProgramKind::runner && has_jobs && !process.exposed;
  if (!process.is_shell()) return runs_jobs ? Role::wrapper : Role::program;

  if (process.handled.has(signal) || process.ignores(SIGTERM)) return Role::trap;
  if (signal == SIGINT && holds_interrupt(tree, process, patience)) return Role::holding;
  // A trap for SIGTERM serves for SIGINT too, but would undo a stop signal such as nginx's QUIT.
  if (process.handled.has(SIGTERM)) return signal == SIGINT || !has_jobs ? Role::trap : Role::wrapper;
  if (!has_jobs) return Role::program;
  return process.kind == ProgramKind::one_liner ? Role::wrapper : Role::script;
}

int signal_for(const Process& process, Role role, int signal) {
  // A shell starts its background jobs with SIGINT and SIGQUIT ignored.
  const bool no_use =
      process.is_shell() ? role != Role::holding && !process.handled.has(signal) : process.ignored.has(signal);
  return no_use ? SIGTERM : signal;
}

Processes recipients(const ProcessTree& tree, const Process& command, int signal) {
  const auto visits =
      walk(tree, command, [&](const Process& process) { return role_in_forwarding(tree, process, signal); });
  Processes ends;
  const Process* script = nullptr;
  for (const Visit& visit : visits) {
    if (!is_looked_through(visit.role)) ends.push_back(visit.process);
    if (visit.role == Role::script && script == nullptr) script = visit.process;
  }
  // A signal that would kill a mere step of a script, such as `sleep`, is meant for the script.
  const bool wanted = std::any_of(ends.begin(), ends.end(), [&](const Process* process) {
    return has_use_for(*process, signal) || is_service(tree, *process);
  });
  return wanted || script == nullptr ? ends : Processes{script};
}

bool is_customary_stop(const Process& process, int signal) {
  // Not the name alone, which is the emulator's under qemu-user. nginx's title is "nginx: master process".
  const auto is = [&](std::string_view program) {
    return process.name.starts_with(program) || process.title.starts_with(program);
  };
  switch (signal) {
    case SIGQUIT: return is("nginx") || is("openresty") || is("php-fpm");
    case SIGWINCH: return is("httpd") || is("apache2");
    case SIGUSR1: return is("haproxy");
    default: return false;
  }
}

bool asks_for_stop(const ProcessTree& tree, const Process& command, int signal) {
  Processes candidates = recipients(tree, command, signal);
  const bool taken = std::any_of(candidates.begin(), candidates.end(), [&](const Process* process) {
    return !process->is_shell() && process->handled.has(signal);
  });
  if (!taken && command.kind != ProgramKind::ordinary) candidates = services_behind(tree, command);
  return std::any_of(candidates.begin(), candidates.end(),
                     [&](const Process* process) { return is_customary_stop(*process, signal); });
}

}  // namespace drainit
