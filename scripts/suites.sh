# shellcheck shell=bash disable=SC2154 # common.sh is sourced first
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
	local suites

	suites=$(list_programs "$1" tests)
	[[ $suites ]] || die "$1 has no tests: they need Check 0.15, and -Dtests not disabled"
	grep "^${2:-[^ ]*} " <<<"$suites" ||
		die "no suite ${2-}; there are: $(cut -d' ' -f1 <<<"$suites" | xargs)"
}

# Reads a log, and prints a line for each suite with skips: its name, then those of the tests.
list_skipped() {
	awk '$1 == "@begin" { suite = $3; tests = "" }
		match($0, /[^ ]+ # SKIP /) { tests = tests " " substr($0, RSTART, RLENGTH - 8) }
		$1 == "@end" && tests { print suite tests }'
}

# run_suites PLACE FOLDER [SUITE [TEST...]]: prints a log for summarise, and keeps it in FOLDER.
run_suites() (
	local suites runner=$PWD/tests/run-suites

	suites=$(list_suites "$2" "${3-}") || exit
	cd "$2" && "$runner" "$1" "${@:4}" <<<"$suites" | tee "$1.tap"
)

prepare_sanitized() {
	CC=clang CXX=clang++ configure "$build-asan" -Dwerror=true -Dauto_features=enabled \
		-Db_sanitize=address,undefined -Db_lundef=false -Dc_args=-fno-sanitize-recover=all
	compile "$build-asan"
}

# Reads logs, shows each suite's failures and skips, and ends with the totals.
summarise() {
	python3 tests/summarise.py
}
