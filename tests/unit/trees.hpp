// Process trees, drawn as text.
#pragma once

#include <string>
#include <vector>

#include "drainit/core/process_tree.hpp"
#include "drainit/core/text.hpp"

namespace drainit::test {

inline void add_trait(Process& process, std::string_view trait) {
  if (const auto signal = signal_named(trait)) process.caught.add(*signal);
  if (trait.starts_with('<')) process.input = "pipe:" + std::string(trait.substr(1));
  if (trait.starts_with('>')) process.output = "pipe:" + std::string(trait.substr(1));
  if (trait == "paused" || trait == "hit") process.state = 'T';
  if (trait == "hit") process.pending.add(SIGTERM);
  if (trait == "deaf") process.ignored.add(SIGTERM);
  if (trait == "old") process.age = 1h;
  if (trait == "own-group") process.group = process.pid;
  process.in_motion |= trait == "moving";
  process.marked_background |= trait == "&";
  process.serves |= trait == "serves";
  process.listens |= trait == "listens" || trait == "serves";
}

/// One process to a line, parents first: "PID PARENT NAME TRAIT...". drainit is 1. Names "npm", "sh" and "sh-c" give
/// the kinds of launcher.
inline ProcessTree tree_of(const std::vector<std::string>& lines) {
  std::vector<Process> processes{Process{.pid = 1}};
  for (std::string_view line : lines) {
    Process& process = processes.emplace_back();
    process.pid = to_number<Pid>(next_word(line)).value_or(0);
    process.parent = to_number<Pid>(next_word(line)).value_or(0);
    process.group = 2;
    process.age = 1s;
    process.name = next_word(line);
    if (process.name == "npm") process.kind = ProgramKind::runner;
    if (process.name == "sh") process.kind = ProgramKind::shell;
    if (process.name == "sh-c") process.kind = ProgramKind::one_liner;

    for (const std::string_view trait : words(line)) add_trait(process, trait);
  }
  return ProcessTree(std::move(processes));
}

/// "TERM>3 CONT>3"
inline std::string text_of(const std::vector<Delivery>& deliveries) {
  std::string text;
  for (const Delivery& delivery : deliveries) {
    text += (text.empty() ? "" : " ") + signal_name(delivery.signal) + '>' + std::to_string(delivery.to.pid);
  }
  return text;
}

}  // namespace drainit::test
