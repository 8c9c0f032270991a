#include "drainit/core/program_kind.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "drainit/core/text.hpp"

namespace drainit {
namespace {

using namespace std::string_view_literals;

constexpr std::array shells{"sh"sv, "dash"sv, "bash"sv, "ash"sv, "hush"sv, "zsh"sv, "ksh"sv, "mksh"sv};

// Nothing that the kernel shows tells these from an app, since they catch SIGTERM. A launcher needs a place here only
// if signalling it does harm: it signals twice, signals the app's helpers, kills on a timer of its own, or takes the
// app's output pipe with it. Any other launcher is handled by watching what becomes of its children.
constexpr std::array runners{"npm"sv,         "npx"sv,          "yarn"sv,      "yarnpkg"sv,
                             "pnpm"sv,        "pnpx"sv,         "corepack"sv,  "tsx"sv,
                             "nodemon"sv,     "concurrently"sv, "cross-env"sv, "cross-env-shell"sv,
                             "npm-run-all"sv, "run-s"sv,        "run-p"sv,     "make"sv,
                             "su"sv,          "runuser"sv,      "timeout"sv};

bool among(std::string_view name, std::span<const std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// The program that a script belongs to: "yarn" for /opt/yarn/bin/yarn.js, .yarn/releases/yarn-4.1.cjs or
/// node_modules/yarn/lib/cli.js.
bool is_runner_script(std::string_view path) {
  const auto parts = words(path, "/");
  if (parts.empty()) return false;
  std::string_view stem = parts.back().substr(0, parts.back().find('.'));
  if (stem == "cli" || stem == "index") {
    const auto modules = std::find(parts.rbegin(), parts.rend(), "node_modules");
    return modules != parts.rend() && among(*modules.base(), runners);
  }
  if (stem.ends_with("-cli")) stem.remove_suffix(4);
  stem = stem.substr(0, stem.find_last_not_of("-0123456789") + 1);
  // An app's own script may be called make.js, but it does not live where installed programs do.
  const bool installed = std::any_of(parts.begin(), parts.end(), [](std::string_view part) {
    return part == "bin" || part == "node_modules" || part == ".yarn" || part == "corepack";
  });
  return installed && among(stem, runners);
}

bool is_one_command(std::string_view script) {
  script = trimmed(script);
  for (std::size_t at = 0; at < script.size(); ++at) {
    const bool redirection = at > 0 && (script[at - 1] == '>' || script[at - 1] == '<');
    if (script[at] == ';' || script[at] == '\n' || script[at] == '`' || script[at] == '(') return false;
    if (script[at] == '|' || (script[at] == '&' && !redirection)) return false;
  }
  const std::string_view first = next_word(script);
  return !first.empty() && first != "." && first != "source" && first != "eval";
}

ProgramKind classify_shell(std::span<const std::string_view> arguments) {
  bool has_script = false;
  for (const std::string_view argument : arguments) {
    if (!argument.starts_with('-')) {
      return has_script && is_one_command(argument) ? ProgramKind::one_liner : ProgramKind::shell;
    }
    has_script = has_script || (!argument.starts_with("--") && argument.find('c') != std::string_view::npos);
  }
  return ProgramKind::shell;
}

}  // namespace

ProgramKind classify(std::string_view command_line) {
  const auto all = words(command_line, "\0"sv);
  std::span<const std::string_view> arguments = all;
  if (arguments.size() > 1 && base_name(arguments[0]) == "busybox") arguments = arguments.subspan(1);
  if (arguments.empty()) return ProgramKind::ordinary;

  // npm overwrites its arguments with one title, such as "npm run start".
  const std::string_view title = arguments[0].substr(0, arguments[0].find(' '));
  std::string_view name = base_name(arguments[0]);
  if (name.starts_with('-')) name.remove_prefix(1);  // A login shell.

  if (among(name, shells)) return classify_shell(arguments.subspan(1));
  // It signals its whole group, and again when its child ends. But only it knows how its --rewrite options go.
  if (name == "dumb-init" && arguments.size() > 1 && (arguments[1] == "--" || !arguments[1].starts_with('-'))) {
    return ProgramKind::runner;
  }
  if (among(name, runners) || among(title, runners)) return ProgramKind::runner;
  if ((name == "node" || name == "nodejs") && arguments.size() > 1 && !arguments[1].starts_with('-') &&
      is_runner_script(arguments[1])) {
    return ProgramKind::runner;
  }
  return ProgramKind::ordinary;
}

}  // namespace drainit
