#include "drainit/cli/invocation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "drainit/cli/command_line.hpp"
#include "drainit/cli/values.hpp"
#include "drainit/core/text.hpp"

namespace drainit {
namespace {

constexpr Duration default_delay = 5s;
constexpr Duration default_stop_time = 20s;

/// Empty if it is unset.
std::string_view variable(char** environment, std::string_view name) {
  for (; *environment != nullptr; ++environment) {
    if (**environment != name.front()) continue;
    const std::string_view entry = *environment;
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('=')) {
      return trimmed(entry.substr(name.size() + 1));
    }
  }
  return {};
}

void apply(Invocation& invocation, const Option& option, std::string_view source, std::string_view value) try {
  if (option.value_name.empty()) {
    if (parse_switch(value)) option.apply(invocation, value);
  } else if (option.count == Option::Count::list && cleaned(value).find(": ") == std::string_view::npos) {
    const auto items = words(cleaned(value), ", \t\r\n");
    if (items.empty()) option.apply(invocation, value);
    for (const std::string_view item : items) option.apply(invocation, item);
  } else {
    option.apply(invocation, value);
  }
} catch (const BadValue& expected) {
  const std::size_t shown = 100;
  throw std::runtime_error(fmt::format("{}: bad value '{}{}': {}", source, value.substr(0, shown),
                                       value.size() > shown ? "..." : "", expected.what()));
}

/// tini's and dumb-init's.
void apply_inherited_variables(Settings& settings, char** environment) {
  if (!variable(environment, "TINI_KILL_PROCESS_GROUP").empty()) settings.aim = Aim::group;
  if (cleaned(variable(environment, "DUMB_INIT_SETSID")) == "0") settings.aim = Aim::child;
  if (const auto verbosity = to_number<int>(cleaned(variable(environment, "TINI_VERBOSITY")))) {
    settings.log_level = *verbosity < 1 ? LogLevel::error : *verbosity == 1 ? LogLevel::info : LogLevel::debug;
  }
  if (cleaned(variable(environment, "DUMB_INIT_DEBUG")) == "1") settings.log_level = LogLevel::debug;
}

void apply_variables(Invocation& invocation, const CommandLine& command_line, char** environment) {
  for (const Option& option : all_options()) {
    const bool overridden = std::any_of(command_line.given.begin(), command_line.given.end(),
                                        [&](const auto& given) { return given.first == &option; });
    // DRAINIT_VERSION is how a Dockerfile would pin a release, and no variable should keep a command from running.
    const bool replaces_command = option.long_name == "--version" || option.long_name == "--help" ||
                                  (option.long_name == "--probe" && *command_line.command != nullptr);
    if (option.long_name.empty() || overridden || replaces_command) continue;

    std::string name = "DRAINIT_" + upper_case(option.long_name.substr(2));
    std::replace(name.begin(), name.end(), '-', '_');
    const std::string_view value = variable(environment, name);
    // Kubernetes sets X_PORT=tcp://... for a Service named x.
    if (cleaned(value).empty() || value.starts_with("tcp://")) continue;
    if (option.count != Option::Count::lines) {
      apply(invocation, option, name, value);
      continue;
    }
    // Quotes around all of a command are an env file's. Those in `"a" && "b"` are the shell's.
    const bool wrapped = cleaned(value).find(value.front()) == std::string_view::npos;
    for (const std::string_view line : words(wrapped ? cleaned(value) : value, "\r\n"))
      apply(invocation, option, name, line);
  }
}

Timing timing_of(const Invocation& invocation, char** environment) {
  // These platforms allow 5 s by default. With a delay, the app would be killed before it saw its signal.
  const bool short_grace =
      !variable(environment, "FLY_APP_NAME").empty() || !variable(environment, "NOMAD_ALLOC_ID").empty();
  Duration delay = short_grace ? 0s : default_delay;
  if (invocation.deadline) delay = std::min(delay, *invocation.deadline / 2);
  delay = invocation.delay.value_or(delay);

  const Duration deadline = invocation.deadline.value_or(delay + default_stop_time);
  if (delay >= deadline) {
    throw std::runtime_error(
        fmt::format("--drain-delay (DRAINIT_DRAIN_DELAY) is {} and --deadline (DRAINIT_DEADLINE) is {}, which leaves "
                    "the app no time "
                    "to stop. The deadline includes the delay, as in --drain-delay 5s --deadline 25s",
                    duration_text(delay), duration_text(deadline)));
  }
  Timing timing = invocation.settings.timing;
  timing.delay = delay;
  timing.deadline = deadline;
  timing.delay_was_set = invocation.delay.has_value();
  return timing;
}

void check_ports(const Settings& settings) {
  for (const RelaySpec& relay : settings.relays) {
    if (!settings.is_own_port(relay.app_port)) continue;
    throw std::runtime_error(fmt::format(
        "--relay {}:{}: drainit itself listens on port {}. The app needs a port of its own, as in --relay 8080:3000",
        relay.listen.port, relay.app_port, relay.app_port));
  }

  // drainit's own port always listens, and /readyz would only ask itself.
  const Port checked = settings.ready_when.address.port;
  const bool through_relay = settings.ready_when.kind == ReadyWhen::Kind::http && checked != settings.ready_port.port;
  if (checked != 0 && settings.is_own_port(checked) && !through_relay) {
    throw std::runtime_error(fmt::format(
        "--ready-when: port {} is drainit's own. Name the app's port, as in --ready-when tcp:3000", checked));
  }
}

}  // namespace

Invocation read_invocation(char** argv, char** environment) {
  const CommandLine command_line = split_command_line(argv);
  Invocation invocation;
  apply_inherited_variables(invocation.settings, environment);
  // A bad variable should not hide the help that explains it.
  const bool wants_help = !command_line.given.empty() && command_line.given.back().first->long_name == "--help";
  if (!wants_help) apply_variables(invocation, command_line, environment);
  for (const auto& [option, values] : command_line.given) {
    for (const std::string& value : values) apply(invocation, *option, option->name(), value);
  }

  const bool has_command = *command_line.command != nullptr;
  if (invocation.task == Task::probe && has_command) {
    throw std::runtime_error("--probe takes no command; use it as in: drainit --probe --ready-port 8081");
  }
  if (invocation.task != Task::run) return invocation;
  if (!has_command)
    throw std::runtime_error("no command given. Usage: drainit [OPTIONS] [--] COMMAND [ARG...]; see drainit --help");
  invocation.settings.command = command_line.command;
  invocation.settings.timing = timing_of(invocation, environment);
  for (const auto& [from, into] : invocation.settings.rewrites) {
    if (into == 0) invocation.settings.drain_on.remove(from);
  }
  check_ports(invocation.settings);
  return invocation;
}

Address ready_port_in(std::string command_line) try {
  std::vector<char*> argv;
  for (std::size_t at = 0; at < command_line.size();
       at = std::min(command_line.find('\0', at), command_line.size()) + 1) {
    argv.push_back(&command_line[at]);
  }
  argv.push_back(nullptr);
  for (const auto& [option, values] : split_command_line(argv.data()).given) {
    if (option->long_name == "--ready-port") return parse_address(values.back());
  }
  return {};
} catch (const std::runtime_error&) {
  return {};  // It is some other program.
}

}  // namespace drainit
