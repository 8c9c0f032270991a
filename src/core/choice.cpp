#include "drainit/core/choice.hpp"

#include <algorithm>
#include <iterator>

namespace drainit {
namespace {

template <class Predicate>
Processes those(const Processes& processes, Predicate predicate) {
  Processes result;
  std::copy_if(processes.begin(), processes.end(), std::back_inserter(result),
               [&](const Process* process) { return predicate(*process); });
  return result;
}

/// A shell starts `job &` with SIGINT ignored, but Node resets that.
bool runs_in_background(const Process& job, const Process& shell) {
  return (job.ignored.has(SIGINT) && !shell.ignored.has(SIGINT)) || job.marked_background;
}

bool has_trap(const ProcessTree& tree, const Process& shell, int signal) {
  if (!shell.caught.has(signal)) return false;
  // Shells catch SIGINT with or without a trap, and sit on it until the foreground job ends.
  return signal != SIGINT || shell.caught.has(SIGTERM) || foreground_job(tree, shell) == nullptr ||
         step_to_interrupt(tree, shell, signal) != nullptr;
}

/// /proc does not show what a process does with real-time signals.
bool may_handle(const Process& process, int signal) {
  return signal > SIGSYS || process.caught.has(signal) || process.ignored.has(signal);
}

bool looks_through(const ProcessTree& tree, const Process& process, int signal) {
  if (process.kind == ProgramKind::ordinary) {
    // An unknown launcher, which has no use for the signal.
    return !may_handle(process, signal) && !process.listens && tree.job(process).listens;
  }
  const Role role = role_of(tree, process, signal);
  // A script that outlived a request to end would go on to its next line.
  return role == Role::wrapper || (role == Role::script && signal != SIGTERM && signal != SIGINT);
}

}  // namespace

std::string_view reason(Role role) {
  switch (role) {
    case Role::app: return "the app: signalled";
    case Role::wrapper: return "a launcher: looked through";
    case Role::script: return "a shell with no trap: halted, so that it starts nothing more";
    case Role::trap: return "a shell with a trap: signalled first, and watched";
  }
  return {};
}

Role role_of(const ProcessTree& tree, const Process& process, int signal) {
  if (process.kind == ProgramKind::ordinary || tree.children(process).empty()) return Role::app;
  if (process.kind == ProgramKind::runner) return Role::wrapper;
  if (has_trap(tree, process, signal)) return Role::trap;
  // SIGTERM would not end this shell, or would run a trap that was written for another stop signal.
  if (process.caught.has(SIGTERM) || process.ignored.has(SIGTERM)) return Role::wrapper;
  return process.kind == ProgramKind::one_liner ? Role::wrapper : Role::script;
}

Processes jobs_of(const ProcessTree& tree, const Process& parent) {
  const Processes jobs = those(tree.children(parent), [&](const Process& child) {
    return tree.job(child).listens || !tree.reads_output(child);
  });
  return jobs.empty() && parent.kind != ProgramKind::ordinary ? tree.children(parent) : jobs;
}

const Process* foreground_job(const ProcessTree& tree, const Process& shell) {
  const Processes jobs = jobs_of(tree, shell);
  return jobs.empty() || runs_in_background(*jobs.back(), shell) ? nullptr : jobs.back();
}

Processes main_jobs(const ProcessTree& tree, const Process& parent) {
  // A job that ignores SIGTERM, such as pnpm's watchdog, does not mean to be stopped with the app.
  const Processes all = jobs_of(tree, parent);
  Processes jobs = those(all, [&](auto& job) { return !job.ignored.has(SIGTERM) || tree.job(job).cares; });
  if (jobs.empty()) jobs = all;
  if (parent.kind == ProgramKind::runner) return jobs;

  const Process* foreground = parent.is_shell() ? foreground_job(tree, parent) : nullptr;
  for (Processes best : {
           those(jobs, [&](auto& job) { return tree.job(job).serves || (&job == foreground && tree.job(job).cares); }),
           those(jobs, [&](auto& job) { return tree.job(job).listens; }),
           those(jobs, [&](auto& job) { return tree.job(job).cares; }),
           those(jobs, [&](auto& job) { return &job == foreground; }),
       }) {
    if (!best.empty()) return best;
  }
  return jobs;
}

bool notices_pause(const Process& parent, const Process& child) {
  return parent.is_shell() ? child.group != parent.group : parent.name == "su" || parent.name == "runuser";
}

const Process* step_to_interrupt(const ProcessTree& tree, const Process& shell, int signal) {
  if (signal != SIGINT || shell.caught.has(SIGTERM) || shell.kind != ProgramKind::shell) return nullptr;
  // Without a trap the shell dies, and a launcher that saw that could kill the app.
  if (tree.find(shell.parent)->kind != ProgramKind::ordinary && tree.job(shell).cares) return nullptr;
  // The job has to die of it, and be the end of its pipeline, or bash goes on to its next line.
  const Process* job = foreground_job(tree, shell);
  if (job == nullptr || job != tree.children(shell).back()) return nullptr;
  return !may_handle(*job, SIGINT) && !tree.job(*job).cares && tree.children(*job).empty() ? job : nullptr;
}

bool at_rest(const ProcessTree& tree) {
  for (Processes open = tree.children(tree.root()); !open.empty();) {
    const Process& process = *open.back();
    open.pop_back();
    if (process.in_motion) return false;
    if (process.kind == ProgramKind::ordinary) continue;
    open.insert(open.end(), tree.children(process).begin(), tree.children(process).end());
  }
  return true;
}

std::vector<Choice> choose(const ProcessTree& tree, const Process& top, int signal) {
  std::vector<Choice> choices{{&top, role_of(tree, top, signal)}};
  for (std::size_t at = 0; at < choices.size(); ++at) {
    if (choices[at].role == Role::app || choices[at].role == Role::trap) continue;
    for (const Process* job : main_jobs(tree, *choices[at].process)) {
      choices.push_back({job, role_of(tree, *job, signal)});
    }
  }
  return choices;
}

Processes recipients(const ProcessTree& tree, const Process& command, int signal) {
  Processes result;
  for (Processes open{&command}; !open.empty();) {
    const Process* process = open.back();
    open.pop_back();
    if (looks_through(tree, *process, signal)) {
      const Processes jobs = main_jobs(tree, *process);
      open.insert(open.end(), jobs.begin(), jobs.end());
    } else {
      result.push_back(process);
    }
  }

  // A signal that would kill a mere step of a script, such as `sleep`, is meant for the script.
  const auto wants_it = [&](const Process* process) {
    return may_handle(*process, signal) || tree.job(*process).cares;
  };
  if (std::any_of(result.begin(), result.end(), wants_it)) return result;
  for (const Choice& choice : choose(tree, command, signal)) {
    if (choice.role == Role::script) return {choice.process};
  }
  return result;
}

bool needs_descriptors(std::span<const Process> descendants, int signal) {
  int programs = 0;
  for (const Process& process : descendants) {
    if (process.kind == ProgramKind::ordinary) ++programs;
    if (process.is_shell() && process.caught.has(signal)) return true;
  }
  return programs > 1;
}

}  // namespace drainit
