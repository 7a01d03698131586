# shellcheck shell=bash
# What all the scripts share. Sourcing it moves to the top of the source tree.
set -euo pipefail

script=$(realpath "$0")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# Other configurations lie beside the build folder, as in build-arm64.
# shellcheck disable=SC2034 # for the scripts that source this
build=$(realpath -m "${PERFRING_BUILD:-build}")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/perfring

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

# Prints the comment at the top of the running script.
usage() {
	sed -n '2,/^[^#]/s/^# \?//p' "$script"
	exit "$1"
}

# quietly COMMAND...: shows the output only if the command fails.
quietly() {
	local output

	output=$("$@" 2>&1) && return
	say "$output"
	return 1
}

# list_packages PURPOSE...: those lines of scripts/packages.
list_packages() {
	for purpose; do sed -n "s/^$purpose //p" scripts/packages; done | xargs -n1 | sort -u
}

# A package has a line for each architecture, which may also say "not-installed".
is_installed() {
	dpkg-query -Wf '${db:Status-Status}\n' "$1" 2>/dev/null | grep -x installed >/dev/null
}

# install_packages PURPOSE...: installs those that are missing.
install_packages() {
	local wanted missing=() package sudo=()

	wanted=$(list_packages "$@")
	if ! command -v apt-get >/dev/null; then
		say "Install your distribution's equivalent of these Debian packages: ${wanted//$'\n'/ }"
		return
	fi
	grep -qx ID=ubuntu /etc/os-release && wanted=${wanted/linux-perf/linux-tools-generic}
	for package in $wanted; do
		is_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	((EUID == 0)) || sudo=(sudo)
	say "Installing missing packages${sudo:+ with sudo}: ${missing[*]}"
	# One unreachable source fails the update, but need not fail the installation.
	"${sudo[@]}" apt-get update -qq >/dev/null 2>&1 || true
	quietly "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y \
		--no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}" ||
		die "as root, run: apt-get install ${missing[*]}"
}

# Prints a checksum that changes when something is installed that the build might look for.
system_checksum() {
	{
		cat /var/lib/dpkg/status || true
		pkg-config --list-all | sort || true
		command -v c++ lowdown || true
	} 2>/dev/null | cksum
}

# configure FOLDER [MESON OPTION...]: without options, a folder keeps those that it has.
configure() {
	local system

	system=$(system_checksum)
	if [[ ! -f $1/build.ninja ]]; then
		quietly meson setup "$@"
	elif (($# > 1)) && [[ $(cat "$1/options" 2>/dev/null) != "$*" ]]; then
		quietly meson setup --wipe "$@"
	elif [[ $(cat "$1/system" 2>/dev/null) != "$system" ]]; then
		# Meson remembers what it did not find.
		quietly meson configure --clearcache "$1"
		quietly ninja -C "$1" reconfigure
	else
		quietly ninja -C "$1" build.ninja
	fi
	echo "$system" >"$1/system"
	(($# == 1)) || echo "$*" >"$1/options"
}

# compile FOLDER [TARGET...]
compile() {
	say "Building in $1"
	quietly ninja -k 8 -C "$@" 2>&1 | sed '/^\[[0-9]*\/[0-9]*\] /d' >&2
}

# cached NAME COMMAND...: prints the path of a folder that `COMMAND... FOLDER` fills only once.
cached() {
	local folder=$cache/$1

	mkdir -p "$cache"
	(
		flock 9
		[[ -d $folder ]] && exit
		rm -rf "$folder.part" && mkdir "$folder.part" &&
			"${@:2}" "$folder.part" >&2 && mv "$folder.part" "$folder"
	) 9>"$folder.lock" && echo "$folder"
}

build_libperf() {
	say "Building libperf from Debian's linux-source-6.12"
	mkdir "$1/source" "$1/objects" &&
		tar -xf /usr/src/linux-source-6.12.tar.xz -C "$1/source" --strip-components=1 \
			linux-source-6.12/{include,scripts,tools} &&
		quietly make -C "$1/source/tools/lib/perf" O="$1/objects" EXTRA_CFLAGS=-O2 \
			DESTDIR="$1" prefix=/ libdir_relative=lib install_lib install_headers
}

# Prints the folder for Meson's libperf option.
libperf() {
	cached libperf-6.12 build_libperf
}

build_perf() {
	say "Building perf from Debian's linux-source-6.12, since Debian's own has no --off-cpu"
	mkdir "$1/source" "$1/objects" &&
		tar -xf /usr/src/linux-source-6.12.tar.xz -C "$1/source" --strip-components=1 \
			linux-source-6.12/{Makefile,arch/{arm64,x86},include,kernel/bpf,lib,scripts,tools} &&
		quietly make -C "$1/source/tools/perf" O="$1/objects" BUILD_BPF_SKEL=1 WERROR=0 \
			NO_JEVENTS=1 NO_JVMTI=1 NO_LIBLLVM=1 NO_LIBPERL=1 NO_LIBPYTHON=1 NO_SLANG=1 perf &&
		mv "$1/objects/perf" "$1" && rm -r "$1/source" "$1/objects"
}

# Prints the path of a perf that has --off-cpu.
off_cpu_perf() {
	local folder

	folder=$(cached perf-6.12 build_perf) && echo "$folder/perf"
}
