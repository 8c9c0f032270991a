// Whom to signal. Everything here is a pure function of a snapshot.
#pragma once

#include <string_view>
#include <vector>

#include "drainit/core/process_tree.hpp"

namespace drainit {

enum class Role {
  app,      ///< Gets the stop signal. Its children are its own business.
  wrapper,  ///< Is looked through, and left to end by itself.
  script,   ///< Is halted, so that it starts nothing more, and is looked through.
  trap,     ///< A shell with a handler. It gets the stop signal first, and may or may not pass it on.
};

struct Choice {
  const Process* process;
  Role role;
};

/// A few words for -v.
std::string_view reason(Role role);

Role role_of(const ProcessTree& tree, const Process& process, int signal);

/// The children of `parent`, less those that only read another's output.
Processes jobs_of(const ProcessTree& tree, const Process& parent);

/// The job that `shell` is waiting for, if it runs one in the foreground.
const Process* foreground_job(const ProcessTree& tree, const Process& shell);

/// The jobs of `parent` that are the app or lead to it. The others are side processes.
Processes main_jobs(const ProcessTree& tree, const Process& parent);

/// Whether `parent` would react if `child` were stopped, as su and a shell under `set -m` do.
bool notices_pause(const Process& parent, const Process& child);

/// The foreground job that has to be interrupted too, as by Ctrl-C, before `shell` will act on `signal`.
const Process* step_to_interrupt(const ProcessTree& tree, const Process& shell, int signal);

/// Whether no shell that the rules would look at is in motion.
bool at_rest(const ProcessTree& tree);

/// Walks down from `top` through wrappers and scripts, and stops at each app or trap. Parents come first.
std::vector<Choice> choose(const ProcessTree& tree, const Process& top, int signal);

/// Who gets a signal that is merely forwarded, such as SIGHUP.
Processes recipients(const ProcessTree& tree, const Process& command, int signal);

/// False where the rules come out the same without knowing anyone's descriptors, as for `npm start`.
bool needs_descriptors(std::span<const Process> descendants, int signal);

}  // namespace drainit
