# shellcheck shell=bash
# What the packaging checks share. Each is a script that stops, failing, at the first thing wrong.
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"
source scripts/debian.sh
source scripts/suites.sh

install_packages build test ci
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# shellcheck disable=SC2034 # for the scripts that source this
strict=(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror)

# kernel_headers RELEASE: prints the compiler's arguments for that Debian release's kernel headers.
kernel_headers() {
	local folder

	folder=$(cached "headers-$1" unpack "$1" amd64 linux-libc-dev)/usr/include || exit
	echo "-isystem $folder -isystem $folder/x86_64-linux-gnu"
}

# Makes $scratch/user: a user's project around the README's program.
make_user_project() {
	cp -r tests/packaging/user "$scratch"
	awk '/^```c$/ { inside = 1; next } /^```$/ && inside { exit } inside' README.md \
		>"$scratch/user/readme.c"
}

# run_readme PROGRAM: it must profile a busy command, and write a flame graph with whole stacks.
run_readme() {
	local program folder

	program=$(realpath "$1")
	folder=$(mktemp -d -p "$scratch")
	# shellcheck disable=SC2016 # for the inner shell
	env --chdir="$folder" "$program" sh -c 'i=0; while [ $i -lt 300000 ]; do i=$((i + 1)); done' ||
		die "$1 failed"
	grep -q libc_start_main "$folder/profile.svg" || die "$1 wrote no flame graph of the shell"
}

# run_sleeptrace PROGRAM: it must name a sleep, so the library's dependencies work too.
run_sleeptrace() {
	"$1" --format folded -o "$scratch/output" -- sleep 0.2
	grep -q '^sleep;.*nanosleep' "$scratch/output" || die "$1 printed: $(cat "$scratch/output")"
}
