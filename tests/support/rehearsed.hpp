// Running a rehearsal, and reading its verdict.
#pragma once

#include "support/check.hpp"

namespace drainit::test {

/// A finished rehearsal with a JSON verdict and a short delay.
struct Rehearsed {
  Rehearsed(const Words& arguments, const Words& variables, const Words& prefix = {}) {
    Program program(prefix + drainit({"--log-format", "json"}) + arguments,
                    {.variables = Words{"DRAINIT_DRAIN_DELAY=1s"} + variables});
    status = program.wait();
    output = program.output();
    verdict = output.substr(std::min(output.size(), output.find(R"("event":"verdict")")));
    CHECK_MESSAGE(!program.left_something(), output);
  }

  /// The values of `key` among the problems, other than empty ones.
  [[nodiscard]] Words of_problems(const std::string& key) const {
    Words values;
    const std::string label = '"' + key + R"(":")";
    for (std::size_t at = verdict.find(label); at < verdict.find(R"("notes":)"); at = verdict.find(label, at)) {
      at += label.size();
      if (verdict[at] != '"') values.push_back(verdict.substr(at, verdict.find('"', at) - at));
    }
    return values;
  }

  /// The exit status and the kinds of problem, as in "1 needs_relay".
  [[nodiscard]] std::string outcome() const {
    std::string text = std::to_string(status);
    for (const std::string& kind : of_problems("kind")) text += ' ' + kind;
    return text;
  }

  [[nodiscard]] double number(const std::string& key) const { return number_after(verdict, '"' + key + "\":"); }

  int status = 0;
  std::string output;
  std::string verdict;
};

}  // namespace drainit::test
