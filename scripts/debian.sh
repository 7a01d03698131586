# shellcheck shell=bash disable=SC2154 # common.sh is sourced first
# Debian's packages for other releases and architectures, without touching the system's apt state.

# mirror LABEL VARIABLE: prints where the system gets that archive from, unless the variable says.
mirror() {
	local address=${!2-}

	# shellcheck disable=SC2016 # apt's own syntax
	[[ $address ]] || address=$(apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p)
	[[ $address ]] || die "apt knows no mirror of $1: run apt-get update, or set $2"
	echo "$address"
}

# Prints the host's release of Debian, or bookworm on another distribution.
debian_release() {
	if grep -qx ID=debian /etc/os-release; then
		sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
	else
		echo bookworm
	fi
}

# debian_apt RELEASE ARCH ARGUMENT...: apt-get on a state of its own, in which nothing is installed.
# A RELEASE that ends in + includes its security updates.
debian_apt() (
	local release=${1%+} state=$cache/apt/$1-$2 main security options
	local key="[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]"

	main=$(mirror Debian PERFRING_DEBIAN_MIRROR) || exit
	security=$(mirror Debian-Security PERFRING_DEBIAN_SECURITY_MIRROR) || exit
	mkdir -p "$state"/{lists,cache}/partial
	exec 8>"$state/lock" && flock 8
	{
		echo "deb $key $main $release main"
		[[ $1 != *+ ]] || echo "deb $key $security $release-security main"
		[[ $3 != source ]] || echo "deb-src $key $main $release main"
	} >"$state/sources.list"
	options=(-qq -o Dir::State::Lists="$state/lists" -o Dir::State::status=/dev/null
		-o Dir::Cache="$state/cache" -o Dir::Cache::archives="$PWD"
		-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts="$state/none"
		-o APT::Architecture="$2" -o APT::Architectures="$2" -o Acquire::Languages=none
		-o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)")
	quietly apt-get "${options[@]}" update && quietly apt-get "${options[@]}" "${@:3}"
)

# unpack RELEASE ARCH PACKAGE... FOLDER: the packages with all that they depend on.
unpack() (
	say "Fetching for $1 $2: ${*:3:$#-3}"
	cd "${!#}" && debian_apt "$1" "$2" install -dy --no-install-recommends "${@:3:$#-3}" || exit
	for package in *.deb; do
		dpkg -x "$package" . && rm "$package" || exit
	done
	# Absolute links would lead out to the host's files.
	find . -lname '/*' | while read -r link; do ln -srfT ".$(readlink "$link")" "$link"; done
)

# sysroot ARCH: prints a folder with what the build and the tests need, in the host's release.
sysroot() {
	local release libraries

	release=$(debian_release)
	mapfile -t libraries < <(grep '^build ' scripts/packages | grep -o '[^ ]*-dev')
	set -- "$1" "${libraries[@]}" check libstdc++6 busybox-static
	cached "sysroot-$1-$(cksum <<<"$release $*" | cut -d' ' -f1)" unpack "$release" "$@"
}

# cross_file SYSROOT TRIPLET CPU_FAMILY: prints the path of a Meson cross file.
cross_file() {
	local libdir libdirs links compiler=()

	libdir=$(echo "$1"/usr/lib/*-linux-gnu)
	libdirs=$libdir:$1/lib/${libdir##*/}
	links=-rpath-link=$libdirs
	# The host runs 32-bit programs itself, on the sysroot's libraries.
	[[ $3 != x86 ]] || links=-rpath=$libdirs,--disable-new-dtags,-I,$1/lib/ld-linux.so.2
	command -v ccache >/dev/null && compiler=("'ccache',")
	[[ -f $1.ini ]] || cat >"$1.ini" <<-EOF
		[constants]
		links = ['-Wl,$links']
		[binaries]
		c = [${compiler[*]} '$2-gcc', '--sysroot=$1']
		cpp = [${compiler[*]} '$2-g++', '--sysroot=$1']
		ar = '$2-ar'
		objcopy = '$2-objcopy'
		strip = '$2-strip'
		pkgconfig = 'pkg-config'
		[built-in options]
		c_link_args = links
		cpp_link_args = links
		[properties]
		sys_root = '$1'
		pkg_config_libdir = ['$libdir/pkgconfig', '$1/usr/share/pkgconfig']
		[host_machine]
		system = 'linux'
		cpu_family = '$3'
		cpu = '${2%%-*}'
		endian = 'little'
	EOF
	echo "$1.ini"
}
