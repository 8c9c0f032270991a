#include "drainit/core/app_stop.hpp"

#include <algorithm>
#include <utility>

namespace drainit {
namespace {

// How long an heir that may have been signalled gets to show it, by exiting or by closing its port.
constexpr Duration benefit_of_doubt = 1s;
constexpr Duration age_resolution = 10ms;

}  // namespace

AppStop::AppStop(ProcessTree tree, const Order& order, Time now)
    : tree_(std::move(tree)), order_(order), last_call_(now + (order.deadline - now) / 2) {
  for (const Process& process : tree_.descendants()) {
    if (process.stopped()) deliveries_.push_back({process.id(), SIGCONT});
    if (order.group_has_signal && process.group == order.command && !process.ignored.has(order.signal)) {
      told_.insert(process.id());
    }
  }

  absent_command_.pid = order.command;
  const Process* command = tree_.find(order.command);
  Node& top = node_for(command != nullptr ? *command : absent_command_, nullptr);
  top.alive = command != nullptr;
  if (command == nullptr || order.command_only) {
    top.role = Role::app;
    if (command != nullptr) {
      choices_.push_back({command, Role::app});
      tell(*command, order.signal);
    }
  } else {
    begin(top, now);
  }
  if (order.command_only || (command != nullptr && tree_.job(*command).cares)) return;

  // The command is gone, or only keeps the container up, as in `daemon; tail -f log`. The app is among the orphans.
  for (const Process* orphan : jobs_of(tree_, tree_.root())) {
    const bool predates_hooks = orphan->age >= order.since_request + age_resolution;
    const bool likely = command != nullptr ? tree_.job(*orphan).listens && predates_hooks
                                           : tree_.job(*orphan).cares && orphan->group == order.command;
    if (orphan != command && likely) begin(node_for(*orphan, &top), now);
  }
}

AppStop::Node& AppStop::node_for(const Process& process, Node* parent) {
  Node*& node = by_pid_[process.pid];
  if (node == nullptr) {
    node = &nodes_.emplace_back();
    node->process = &process;
    node->parent = parent;
  }
  return *node;
}

void AppStop::begin(Node& top, Time now) {
  for (const Choice& choice : choose(tree_, *top.process, order_.signal)) {
    const Process& process = *choice.process;
    Node& node = &process == top.process ? top : node_for(process, by_pid_.at(process.parent));
    node.role = choice.role;
    node.turn = never;
    node.doubt = told_.contains(process.id());
    choices_.push_back(choice);

    if (choice.role == Role::script) {
      halt(node);
    } else if (choice.role == Role::app) {
      // A shell starts its background jobs with SIGINT and SIGQUIT ignored.
      tell(process, process.ignored.has(order_.signal) ? SIGTERM : order_.signal);
      name_heirs(node);
    } else if (choice.role == Role::trap) {
      if (told_.insert(process.id()).second) watches_.emplace_back(tree_, process, order_.signal, now, deliveries_);
      if (step_to_interrupt(tree_, process, order_.signal) != nullptr) node.turn = last_call_;
      name_heirs(node);
    }
  }
}

void AppStop::tell(const Process& process, int signal) {
  if (told_.insert(process.id()).second) deliveries_.push_back({process.id(), signal});
}

/// A wrapper that saw its script die could kill the app, or close its output. So that script is only paused, and the
/// sweep ends it.
void AppStop::halt(const Node& script) {
  const Node* parent = script.parent;
  if (parent == nullptr || parent->role != Role::wrapper || notices_pause(*parent->process, *script.process)) {
    tell(*script.process, SIGTERM);
  } else if (!told_.contains(script.process->id())) {
    deliveries_.push_back({script.process->id(), SIGSTOP});
  }
}

void AppStop::name_heirs(Node& node) {
  if (node.process->listens) return;
  for (const Process* job : main_jobs(tree_, *node.process)) {
    if (!tree_.job(*job).cares) continue;
    Node& heir = node_for(*job, &node);
    heir.doubt = true;
    if (tree_.job(*job).listens) heir.turn = last_call_;
  }
}

void AppStop::conclude(const TrapWatch& watch, Time now, const ProcessTree& current) {
  Node& shell = *by_pid_.at(watch.shell().pid);
  const bool shell_gone = current.find(watch.shell().id()) == nullptr;

  // A trap that forwards shows which of its jobs are the app.
  std::set<const Process*> reached_jobs;
  for (const Process* process : watch.reached()) {
    told_.insert(process->id());
    while (process->parent != watch.shell().pid) {
      process = tree_.find(process->parent);
      // The signal came down through any trap in between.
      if (process->caught.has(SIGTERM) && process->is_shell()) told_.insert(process->id());
    }
    reached_jobs.insert(process);
  }
  for (const Process* job : reached_jobs) begin(node_for(*job, &shell), now);

  for (const Process* job : tree_.children(watch.shell())) {
    const auto found = by_pid_.find(job->pid);
    if (found == by_pid_.end() || found->second->role) continue;
    found->second->side = !reached_jobs.empty() && !tree_.job(*job).serves;
    found->second->doubt = !(shell_gone && watch.complete());
  }
  if (!shell_gone && !watch.reacted() && watch.complete()) unblock(shell, now);
}

/// A shell runs its trap only once its foreground job has ended. That job is either the app, which will never end
/// unasked, or a piece of work that the script means to finish.
void AppStop::unblock(Node& shell, Time now) {
  const Process* job = foreground_job(tree_, *shell.process);
  if (job == nullptr) return;
  const bool only_waits = (job->name == "tail" || job->name == "sleep") && tree_.job(*shell.process).listens;
  const bool endless = tree_.job(*job).listens || only_waits || job->age > order_.deadline - now;

  for (const Process* other : tree_.children(*shell.process)) {
    // The trap should have its chance to forward before these have their own turn.
    const auto found = by_pid_.find(other->pid);
    if (found != by_pid_.end() && found->second->turn != never) found->second->turn += benefit_of_doubt;
  }
  Node& heir = node_for(*job, &shell);
  heir.doubt = false;
  heir.turn = endless || order_.from_keyboard ? now : last_call_;
}

void AppStop::release(Node& heir, Time now) {
  const Node& parent = *heir.parent;
  heir.released = true;
  if (parent.role == Role::app) {
    // An app that ended in good order and left a helper behind was no launcher.
    heir.side = !tree_.job(*heir.process).listens && !died_of_stop(parent);
    // What the signal killed outright had no chance to pass it on.
    const bool killed = parent.ending && parent.ending->signal != 0 && !parent.process->caught.has(order_.signal);
    heir.doubt = parent.doubt || !killed;
  }
  const Duration wait = heir.doubt ? std::min(benefit_of_doubt, (order_.deadline - now) / 4) : 0s;
  heir.turn = std::min(heir.turn, now + wait);
}

void AppStop::take_turn(Node& heir, Time now, const ProcessTree& current) {
  const Process& process = *heir.process;
  if (heir.doubt && tree_.job(process).listens && !current.job(*current.find(process.id())).listens) {
    // It has closed its port, so it knows.
    for (const Choice& choice : choose(tree_, process, order_.signal)) {
      if (choice.role != Role::wrapper) told_.insert(choice.process->id());
    }
  }
  begin(heir, now);
}

void AppStop::step(Time now, const ProcessTree& current) {
  const bool sockets_known = needs_sockets(now);
  for (TrapWatch& watch : std::exchange(watches_, {})) {
    if (watch.step(now, current, deliveries_)) {
      conclude(watch, now, current);
    } else {
      watches_.push_back(std::move(watch));
    }
  }

  // By index, because nodes are added on the way.
  for (std::size_t at = 0; at < nodes_.size(); ++at) {  // NOLINT(modernize-loop-convert)
    Node& node = nodes_[at];
    node.alive = !node.ending && current.find(node.process->id()) != nullptr;
    if (node.role == Role::trap && node.alive && now >= node.turn) {
      // bash drops a SIGINT that comes just as its job ends by itself.
      node.turn = never;
      deliveries_.push_back({node.process->id(), SIGTERM});
    }
    if (!node.role && !node.side && watches_.empty()) step_heir(node, now, current, sockets_known);
  }
}

void AppStop::step_heir(Node& heir, Time now, const ProcessTree& current, bool sockets_known) {
  if (!heir.parent->alive && !heir.released) release(heir, now);
  if (heir.side) return;
  if (!heir.alive) {
    // A launcher in the middle of a chain may have died of a forwarded signal, leaving heirs of its own.
    const ProgramKind kind = heir.process->kind;
    heir.role = kind == ProgramKind::runner || kind == ProgramKind::one_liner ? Role::wrapper : Role::app;
    name_heirs(heir);
  } else if (now >= heir.turn && (sockets_known || !heir.doubt)) {
    take_turn(heir, now, current);
  }
}

void AppStop::step_blind() {
  for (TrapWatch& watch : std::exchange(watches_, {})) watch.abandon(deliveries_);
}

bool AppStop::ended(Pid pid, Ending ending, bool reaped_by_drainit) {
  const auto found = by_pid_.find(pid);
  if (found == by_pid_.end() || found->second->ending) return false;
  Node& node = *found->second;
  node.ending = ending;
  node.orphaned = reaped_by_drainit && node.process->parent != tree_.root().pid;
  node.alive = false;
  return true;
}

std::vector<Delivery> AppStop::take_deliveries() {
  return std::exchange(deliveries_, {});
}

std::vector<Choice> AppStop::take_choices() {
  return std::exchange(choices_, {});
}

std::optional<Duration> AppStop::poll_interval() const {
  if (!watches_.empty()) return 2ms;
  // No SIGCHLD announces the end of a grandchild, or that one has been orphaned.
  if (nodes_.size() > 1 || nodes_.front().turn != never) return 20ms;
  return std::nullopt;
}

bool AppStop::needs_sockets(Time now) const {
  return std::any_of(nodes_.begin(), nodes_.end(),
                     [&](const Node& node) { return !node.role && !node.side && node.doubt && now >= node.turn; });
}

bool AppStop::awaited(const Node& node) {
  // An heir that has just died counts until its own heirs have been named.
  return node.role ? node.alive && (node.role == Role::app || node.role == Role::trap) : !node.side;
}

bool AppStop::app_gone() const {
  return watches_.empty() && std::none_of(nodes_.begin(), nodes_.end(), awaited);
}

bool AppStop::died_of_stop(const Node& node) const {
  return !node.ending || node.ending->status() == 128 + order_.signal || node.ending->status() == 128 + SIGTERM;
}

std::optional<int> AppStop::status() const {
  struct Heirs {
    std::optional<int> status;
    int weight = -1;
    bool outlived = false;
  };
  std::map<const Node*, Heirs> heirs_of;
  std::optional<int> status;
  for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
    if (node->side) continue;
    const Heirs& heirs = heirs_of[&*node];
    const bool speaks_for_itself =
        (node->role == Role::app || node->role == Role::trap) && !heirs.outlived && !died_of_stop(*node);
    status = heirs.status;
    if (node->ending && (speaks_for_itself || !status)) status = node->ending->status();
    if (node->parent == nullptr || !status) continue;

    // Of several apps, the first that failed is reported. A job that only waited, such as `tail -f`, counts least.
    Heirs& siblings = heirs_of[node->parent];
    const int weight = (tree_.job(*node->process).cares ? 2 : 0) + (*status != 0 ? 1 : 0);
    if (weight >= siblings.weight) {
      siblings.status = status;
      siblings.weight = weight;
    }
    // One that only died of the signal may have been a helper, and has no more to say than its parent.
    const bool maybe_helper = node->role == Role::app && node->parent->role == Role::app && died_of_stop(*node);
    siblings.outlived = siblings.outlived || (node->orphaned && !maybe_helper);
  }
  return status;
}

Processes AppStop::unaccounted() const {
  Processes result;
  for (const Node& node : nodes_) {
    if (!node.ending && !node.side) result.push_back(node.process);
  }
  return result;
}

std::set<ProcessId> AppStop::wrappers() const {
  std::set<ProcessId> result;
  for (const Node& node : nodes_) {
    if (node.role == Role::wrapper) result.insert(node.process->id());
  }
  return result;
}

}  // namespace drainit
