#include "drainit/core/process_tree.hpp"

#include <algorithm>

namespace drainit {

ProcessTree::ProcessTree(std::vector<Process> processes)
    : processes_(std::move(processes)), children_(processes_.size()), jobs_(processes_.size()) {
  by_pid_.reserve(processes_.size());
  by_pid_[root().pid] = &root();
  for (const Process& process : descendants()) {
    by_pid_[process.pid] = &process;
    children_[index(*by_pid_.at(process.parent))].push_back(&process);
    outputs_.insert({process.output, process.errors});
  }

  for (std::size_t at = processes_.size(); at-- > 0;) {
    const Process& process = processes_[at];
    std::sort(children_[at].begin(), children_[at].end(),
              [](const Process* left, const Process* right) { return left->older_than(*right); });

    Job& job = jobs_[at];
    job = {process.listens, process.serves, process.kind != ProgramKind::runner && process.caught.has(SIGTERM)};
    for (const Process* child : children_[at]) {
      const Job& below = jobs_[index(*child)];
      job.listens = job.listens || below.listens;
      job.serves = job.serves || below.serves;
      job.cares = job.cares || (below.cares && !reads_output(*child));
    }
    job.cares = job.cares || job.listens;
  }
}

const Process* ProcessTree::find(Pid pid) const {
  const auto found = by_pid_.find(pid);
  return found == by_pid_.end() ? nullptr : found->second;
}

const Process* ProcessTree::find(ProcessId id) const {
  const Process* process = find(id.pid);
  return process != nullptr && process->started == id.started ? process : nullptr;
}

bool ProcessTree::has_own_input(const Process& process) const {
  return !process.input.empty() && !process.input.starts_with("/dev/") && process.input != find(process.parent)->input;
}

bool ProcessTree::reads_pipe(const Process& process) const {
  // A path is a named pipe or a file, and the reader of either ends at its end.
  return has_own_input(process) && !process.input.starts_with("socket:");
}

bool ProcessTree::reads_output(const Process& process) const {
  return reads_pipe(process) && outputs_.contains(process.input);
}

}  // namespace drainit
