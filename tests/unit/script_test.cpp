#include "drainit/core/script.hpp"

#include <doctest/doctest.h>

#include <string>

namespace drainit::test {
namespace {

using namespace std::string_view_literals;
constexpr std::string_view step_line = "python3\0./etl.py\0--day\0007\0"sv;

TEST_CASE("a script has work after a job if a command or another round follows it") {
  for (const std::string script : {
           "./etl.py && upload",
           "python3 etl.py --day $DAY; upload",
           "#!/bin/sh\r\nset -e\r\n# It's nightly.\r\n./etl.py  # Slow; be patient\r\necho half\r\n./upload\r\n",
           "A=1 ./etl.py \\\n  --day 7 >log 2>&1 && \"$@\"",
           "./etl.py &>log; upload",
           "./etl.py | tee log; upload",
           "./etl.py || exit 1\nexec upload",
           "./etl.py || { echo 'no; good'; exit 1; }\nupload",
           "./etl.py --day 7 && ./etl.py --day 8",
           "if [ $A ]; then ./etl.py; fi; upload",
           "until ./etl.py; do sleep 1; done; upload",
           "for day in 7 8; do ./etl.py --day $day; done",
           "for d in 7 8; do for x in a; do :; done; ./etl.py --day $d || exit; done",
           "cat days | while read -r day; do ./etl.py --day \"$day\"; echo ok; done",
       }) {
    CHECK_MESSAGE(has_work_after(script, step_line), script);
  }
}

TEST_CASE("a script has no work after its last job, nor after one that its text does not show") {
  for (const std::string script : {
           "",
           "./etl.py",
           "cd /app && ./etl.py; :",
           "./etl.py; echo 'done; upload'",
           "./etl.py\nstatus=$?\necho \"ended with $status\"\nexit $status",
           "./etl.py || alert",
           "./etl.py 2>&1 | tee log",
           "./etl.py & upload",
           "./etl.py\n# upload",
           "./etl.py --check && ./etl.py --day 7",
           "./etl.py; ./etl.py",
           "./etl.py --check; \"$@\"",
           "$STEP && upload",
           "while true; do ./etl.py; sleep 1; done",
           "for try in 1 2 3; do ./etl.py && break; done",
           "for f in *.sh; do . $f; done; while :; do ./etl.py; done",
           "if [ $A ]; then ./etl.py; else serve; fi",
           "case $1 in\n  a)\n    ./etl.py\n    ;;\n  b) serve ;;\nesac",
           "main() {\n  ./etl.py\n}\nsetup\nmain",
       }) {
    CHECK_MESSAGE(!has_work_after(script, step_line), script);
  }
}

}  // namespace
}  // namespace drainit::test
