# shellcheck shell=bash
# Running the test programs, and reading the TAP that they print.

# list_programs FOLDER tests|benchmarks: the name, path within FOLDER and arguments of each.
list_programs() {
	meson introspect "--$2" "$1" | python3 -c '
import json, os, sys
for entry in json.load(sys.stdin):
    print(entry["name"], os.path.relpath(entry["cmd"][0], sys.argv[1]), *entry["cmd"][1:])' "$1"
}

# list_suites FOLDER [SUITE]
list_suites() {
	list_programs "$1" tests | grep "^${2:-[^ ]*} " ||
		die "no suite ${2-}; there are: $(list_programs "$1" tests | cut -d' ' -f1 | xargs)"
}

# run_suites FOLDER [SUITE [TEST...]]: prints a log for summarise.
run_suites() {
	local suites

	suites=$(list_suites "$1" "${2-}") || exit
	(cd "$1" && sh "$OLDPWD/tests/run-suites" "${place:-host}" "${@:3}" <<<"$suites")
}

# Reads logs, shows each suite's failures and skips, and ends with the totals.
summarise() {
	python3 tests/summarise.py
}
