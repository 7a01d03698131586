# SPDX-License-Identifier: MIT
"""Reads the output of run-suites, shows failures and skips, and ends with the totals.

If PERFRING_EXPECTED_SKIPS names a file, a skip that matches none of its lines is a failure.
"""
import collections
import fnmatch
import os
import re
import sys

OUTPUT_LINES = 30
RESULT = re.compile(r"(not ok|ok) \d+ - (\S+)(?: # SKIP (.*))?$")


def read_expected_skips():
    path = os.environ.get("PERFRING_EXPECTED_SKIPS")
    if not path:
        return [["*", "*", "*"]]
    with open(path, encoding="utf-8") as file:
        return [line.strip().split(None, 2) for line in file if line.strip() and line[0] != "#"]


def is_expected(skip, expected):
    return any(all(map(fnmatch.fnmatchcase, skip, patterns)) for patterns in expected)


def tally(counts):
    return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))


def shorten(output):
    if len(output) <= OUTPUT_LINES:
        return output
    return output[:OUTPUT_LINES] + ["    ... the rest is in the build folder's .tap file"]


def report_suite(place, suite, lines, status, seconds, expected):
    counts, skips = collections.Counter(), collections.defaultdict(list)
    shown, output, failed = [], [], False
    for line in lines:
        result = RESULT.search(line)
        if not result:
            (shown if failed and line.startswith("#") else output).append("    " + line)
            continue
        verdict, test, reason = result.groups()
        failed = verdict == "not ok"
        if failed:
            shown += [f"  FAILED {test}"] + shorten(output)
        elif reason and not is_expected((place, f"{suite}/{test}", reason), expected):
            shown.append(f"  FAILED {test}: an unexpected skip: {reason}")
            failed = True
        elif reason:
            skips[reason].append(test)
        counts["failed" if failed else "skipped" if reason else "passed"] += 1
        output = []
    if f"1..{sum(counts.values())}" not in lines or (status != "0" and not counts["failed"]):
        shown += [f"  FAILED: the program stopped with status {status}"] + shorten(output)
        counts["failed"] += 1
    for reason, tests in skips.items():
        others = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
        shown.append(f"  skipped {tests[0]}{others}: {reason}")
    print(f"{place} {suite} ({seconds} s): {tally(counts)}", *shown, sep="\n", flush=True)
    return counts


def main():
    expected, totals, lines, done = read_expected_skips(), collections.Counter(), [], False
    sys.stdin.reconfigure(errors="replace")
    for line in sys.stdin:
        line = line.rstrip("\r\n")
        done = done or line == "@done"
        if line.startswith("@begin "):
            (place, suite), lines, done = line.split()[1:], [], False
        elif line.startswith("@end "):
            totals += report_suite(place, suite, lines, *line.split()[1:], expected)
            lines = []
        elif line.startswith("@broken "):
            print(*lines[-60:], "FAILED: " + line.split(None, 1)[1], sep="\n", flush=True)
            totals["failed"] += 1
            lines, done = [], True
        elif line:
            lines.append(line)
    if not done:
        print(*lines[-60:], "FAILED: the run did not finish", sep="\n")
        totals["failed"] += 1
    print(tally(totals))
    return 1 if totals["failed"] or not totals else 0


sys.exit(main())
