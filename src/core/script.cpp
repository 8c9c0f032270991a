#include "drainit/core/script.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include "drainit/core/program.hpp"
#include "drainit/core/text.hpp"

namespace drainit {
namespace {

constexpr std::string_view word_ends(" \t\r\n\"'\\()\0", 10);
constexpr std::string_view keywords = "if then else elif while until do ! { time exec";
constexpr std::string_view no_work = ": true echo printf sleep wait exit return break set unset export cd [ [[ test fi";

struct Command {
  std::vector<std::string_view> words;  ///< Less any redirections.
  std::string_view end;                 ///< Such as "\n" or "&&".

  [[nodiscard]] bool has(std::string_view word) const { return std::count(words.begin(), words.end(), word) > 0; }
};

/// The place of the first `;`, `&`, `|`, `#` or line end that means something to a shell.
std::size_t end_of_command(std::string_view text) {
  std::size_t at = 0;
  for (char quote = 0; at < text.size(); ++at) {
    const char before = at > 0 ? text[at - 1] : ' ';
    const char letter = text[at];
    if (letter == '\\' && quote != '\'') {
      ++at;
    } else if (quote != 0 || letter == '"' || letter == '\'') {
      quote = quote == 0 ? letter : quote == letter ? '\0' : quote;
    } else if (letter == '&' ? before != '>' && before != '<' && !text.substr(at).starts_with("&>")
                             : letter == ';' || letter == '|' || letter == '\n' || (letter == '#' && before == ' ')) {
      break;
    }
  }
  return std::min(at, text.size());
}

std::vector<Command> commands_of(std::string_view script) {
  std::vector<Command> commands;
  while (!(script = trimmed(script)).empty()) {
    std::string_view text = script.substr(0, end_of_command(script));
    script.remove_prefix(text.size());
    if (script.starts_with('#')) script.remove_prefix(std::min(script.find('\n'), script.size()));
    const std::string_view end = script.substr(0, script.size() > 1 && script[0] == script[1] ? 2 : 1);
    script.remove_prefix(end.size());

    if (const std::size_t redirection = text.find_first_of("<>"); redirection != std::string_view::npos) {
      text = text.substr(0, text.find_last_of(" \t", redirection) + 1);
    }
    if (auto found = words(text, word_ends); !found.empty() || end == ";;") commands.push_back({std::move(found), end});
  }
  return commands;
}

/// From the command's name on.
std::span<const std::string_view> invocation_in(const Command& command) {
  const auto is_name = [](std::string_view word) {
    return !is_among(word, keywords) && word.find('=') == std::string_view::npos;
  };
  return {std::find_if(command.words.begin(), command.words.end(), is_name), command.words.end()};
}

/// How many words of the command the shell passes on as they stand, or 0 if one of those is not among `arguments`.
int likeness(const Command& command, const std::vector<std::string_view>& arguments) {
  int shared = 0;
  for (const std::string_view word : invocation_in(command)) {
    if (word.find_first_of("$`*?~{") != std::string_view::npos) continue;
    const auto is_word = [&](std::string_view argument) { return base_name(argument) == base_name(word); };
    if (std::none_of(arguments.begin(), arguments.end(), is_word)) return 0;
    ++shared;
  }
  return shared;
}

/// Whether the innermost loop around the last of `commands` is one over a list.
bool is_in_list(std::span<const Command> commands) {
  std::vector<bool> loops{false};
  for (const Command& command : commands) {
    if (command.has("while") || command.has("until")) loops.push_back(command.has("read"));
    const auto invocation = invocation_in(command);
    if (!invocation.empty() && invocation[0] == "for") loops.push_back(true);
    if (!invocation.empty() && invocation[0] == "done" && loops.size() > 1) loops.pop_back();
  }
  return loops.back();
}

/// `commands` starts with the job's own.
bool work_follows(std::span<const Command> commands, bool in_list) {
  int open_braces = 0;
  for (std::size_t at = 1; at < commands.size(); ++at) {
    const Command& command = commands[at];
    const std::string_view joint = commands[at - 1].end;
    const auto invocation = invocation_in(command);
    const std::string_view name = invocation.empty() ? ":" : invocation[0];
    // What follows another branch, or the end of a function, is not known to come next.
    open_braces += (command.has("{") ? 1 : 0) - (name == "}" ? 1 : 0);
    if (joint == ";;" || command.has("else") || command.has("elif") || open_braces < 0) return false;

    in_list = in_list && name != "break";
    if (name == "done" ? in_list : name != "}" && joint != "||" && joint != "|" && !is_among(name, no_work))
      return true;
  }
  return false;
}

}  // namespace

bool has_work_after(std::string_view script, std::string_view command_line) {
  const std::vector<Command> all = commands_of(script);
  const std::vector<std::string_view> arguments = words(command_line, word_ends);
  // Of commands that are as like the job, the last.
  std::size_t job = 0;
  int best = 0;
  for (std::size_t at = 0; at < all.size(); ++at) {
    const int shared = likeness(all[at], arguments);
    if (shared >= best) job = at;
    best = std::max(best, shared);
  }
  const std::span commands(all);
  return best > 0 && all[job].end != "&" && work_follows(commands.subspan(job), is_in_list(commands.first(job + 1)));
}

}  // namespace drainit
