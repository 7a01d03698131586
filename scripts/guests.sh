# shellcheck shell=bash disable=SC2154 # common.sh is sourced first
# QEMU guests: Debian's kernels, each booted into a RAM disk that holds the build folder.
source scripts/debian.sh

all_guests="5.10-amd64 6.1-amd64 6.12-amd64 6.12-amd64-wide 6.12-arm64"
# The release that has each kernel, and its metapackage less the architecture.
declare -A kernels=(
	[5.10]="bullseye linux-image-cloud"
	[6.1]="bookworm+ linux-image-cloud"
	[6.12]="bookworm+ linux-image-6.12-cloud"
)

# fetch_kernel VERSION-ARCH FOLDER
fetch_kernel() (
	local arch=${1#*-} release package

	read -r release package <<<"${kernels[${1%-*}]}"
	say "Fetching the kernel for $1"
	cd "$2" && debian_apt "$release" "$arch" download "$package-$arch" || exit
	package=$(dpkg -f ./*.deb Depends | cut -d' ' -f1)
	rm ./*.deb
	debian_apt "$release" "$arch" download "$package" &&
		dpkg --fsys-tarfile ./*.deb | tar -xO --wildcards './boot/vmlinuz-*' >vmlinuz &&
		rm ./*.deb
)

# select_guest GUEST: fetches what it needs, and sets guest_kernel, guest_build, and guest_system,
# which is where its libraries and busybox come from.
select_guest() {
	[[ " $all_guests " == *" $1 "* ]] || die "no guest '$1'; there are: $all_guests"
	guest_kernel=$(cached "kernel-${1%-wide}" fetch_kernel "${1%-wide}")/vmlinuz
	guest_build=$build guest_system=
	[[ $1 == *-arm64 ]] || return 0
	guest_build=$build-arm64
	guest_system=$(sysroot arm64)
}

# prepare_guest GUEST: selects it, and builds its programs.
prepare_guest() {
	select_guest "$1"
	configure "$guest_build" ${guest_system:+-Dwerror=true -Dauto_features=enabled --cross-file \
		"$(cross_file "$guest_system" aarch64-linux-gnu aarch64)"}
	compile "$guest_build"
}

# copy_libraries ROOT: adds what the programs under ROOT load, until nothing more is missing.
copy_libraries() {
	local triplet=x86_64-linux-gnu loader=lib64/ld-linux-x86-64.so.2 name file added=1

	[[ ! $guest_system ]] || triplet=aarch64-linux-gnu loader=lib/ld-linux-aarch64.so.1
	mkdir -p "$1"/{lib64,"lib/$triplet"}
	cp "$guest_system/$loader" "$1/$loader"
	# These are loaded with dlopen.
	cp "$guest_system"/{usr/lib/"$triplet"/libunwind*.so.?,lib/"$triplet"/libgcc_s.so.1} \
		"$1/lib/$triplet"
	while ((added)); do
		added=0
		for name in $(find "$1" -type f -exec readelf -d {} + 2>/dev/null |
			sed -n 's/.*(NEEDED).*\[\(.*\)]/\1/p' | sort -u); do
			for file in "$guest_system"{,/usr}"/lib/$triplet/$name"; do
				[[ -e $file && ! -e $1/lib/$triplet/$name ]] || continue
				cp "$file" "$1/lib/$triplet" && added=1
			done
		done
	done
}

# pack_guest GUEST ROOT COMMAND: prints a RAM disk that runs COMMAND in /build.
pack_guest() {
	mkdir -p "$2"/{bin,build,dev,etc,proc,sys,tmp}
	chmod 755 "$2"
	tar -C "$guest_build" -c --exclude={'*.p','*.a','*.tap','*.json','*.ninja*','meson-*'} . |
		tar -C "$2/build" -x
	copy_libraries "$2"
	cp "$guest_system/bin/busybox" tests/run-suites tests/guest/restore-defaults "$2/bin"
	cp tests/guest/init "$2"
	printf 'export PERFRING_TEST_QUICK=1 PERFRING_TEST_GUEST=%s\n%s\n' "$1" "$3" >"$2/etc/command"
	(cd "$2" && find . | cpio -o -H newc -R 0:0 --quiet)
}

# boot_guest GUEST COMMAND: runs a shell command in a prepared guest, and returns its status.
boot_guest() (
	local scratch console=ttyS0 machine
	local arguments="loglevel=1 panic=-1 cryptomgr.notests no_timer_check tsc=reliable"

	case $1 in
	*-amd64)
		machine=(qemu-system-x86_64 -accel tcg -smp 2 -m 2048)
		arguments+=" softlockup_panic=1"
		;;
	*-wide)
		machine=(qemu-system-x86_64 -accel tcg -smp 32 -m 512)
		# Most of the boot would go to calibrating a delay loop on each CPU.
		arguments+=" lpj=4000000"
		;;
	*-arm64)
		# With -icount, the emulated PMU also counts instructions.
		machine=(qemu-system-aarch64 -accel tcg -smp 2 -m 2048 -M virt
			-cpu "max,pauth-impdef=on" -icount shift=0)
		console=ttyAMA0
		;;
	esac
	scratch=$(mktemp -d)
	trap 'rm -rf "$scratch"' EXIT
	pack_guest "$1" "$scratch/root" "$2" >"$scratch/initrd" || exit
	timeout --foreground 1800 "${machine[@]}" \
		-nodefaults -nic none -display none -no-reboot -serial chardev:console \
		-chardev "stdio,id=console,logfile=$scratch/console" \
		-blockdev null-co,node-name=slow,size=16777216,latency-ns=2000000,read-zeroes=on \
		-device nvme,drive=slow,serial=1 -kernel "$guest_kernel" -initrd "$scratch/initrd" \
		-append "console=$console $arguments"
	grep -aq '^@exit 0' "$scratch/console"
)

# run_guest_suites GUEST [SUITE [TEST...]]: prints a log for summarise.
run_guest_suites() {
	local suite=${2-} suites left log

	select_guest "$1"
	[[ $1 != *-wide ]] || suite=${suite:-wide}
	suites=$(list_suites "$guest_build" "$suite") || exit
	log=$guest_build/$1.tap
	: >"$log"
	for _ in {1..12}; do
		left=$(tail -n "+$(($(grep -ac '^@end' "$log") + 1))" <<<"$suites")
		boot_guest "$1" "echo '$left' | BEFORE_EACH=restore-defaults run-suites $1 ${*:3}" \
			</dev/null | tee -a "$log" && return
		# When the kernel patches its code, as it does for many events, one of QEMU's threads can
		# still run the breakpoint that another has removed. The kernel then panics, or
		# traps there for ever.
		tail -n 400 "$log" | grep -ac 'int3: 0000\|softlockup: hung tasks' >/dev/null || break
		say "QEMU ran a stale breakpoint in the kernel of $1: booting again for the suites left"
	done
	echo "@broken the guest $1 did not finish"
}
