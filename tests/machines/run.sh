#!/usr/bin/env bash
# Boots Debian's kernels under QEMU, and runs the tests that init.sh lists. ./dev cross calls it:
# run.sh CACHE_DIRECTORY [x86_64|aarch64]
#
# qemu-user will not do: it has a thread of its own that never stops, which cancels every cycle.
set -euo pipefail
(($# > 1)) || exec xargs -n1 -P2 "$0" "$1" <<<'x86_64 aarch64'

machine=$2 home=$1/machines/$2
root=$home/root
packages=(busybox-static libstdc++6 lua5.4 python3)
programs=(examples/interpreter tests/api/api tests/{hazards,leaks}/*_test.py
  tests/programs/leaks_test.py)
programs=("${programs[@]%.py}")

case $machine in
  x86_64)
    architecture=amd64 kernel=linux-image-cloud-amd64
    packages+=(libabsl20220623 libdw1 libprotobuf32 libunwind8)
    qemu=(-cpu max -append 'quiet panic=-1 console=ttyS0')
    emulation=(-accel 'tcg,thread=single')
    bazel=(bazel build)
    ;;
  aarch64)
    # Newer than Debian 12's usual kernel, so that one of the machines can track writes.
    architecture=arm64 kernel=linux-image-6.12-cloud-arm64
    packages+=(lib{absl,dw,gmock,iberty,jemalloc,protobuf,unwind}-dev nlohmann-json3-dev)
    qemu=(-M virt -cpu cortex-a72 -append 'quiet panic=-1')
    # Its clock counts instructions. By the host's, final stops can overrun their budget.
    # One core, because QEMU before 8.1 then lets a busy core starve the other.
    emulation=(-icount 'shift=0,sleep=off' -smp 1)
    # In an output base of its own, since another compiler would make the usual one start afresh.
    bazel=(bazel --batch --output_user_root="$home/bazel" build --repo_env=CC="$root/gcc"
      --platforms=//third_party/aarch64:platform --extra_toolchains=//third_party/aarch64:toolchain)
    ;;
  *)
    echo "$0: the machines are x86_64 and aarch64, not $machine" >&2
    exit 2
    ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# With lists of its own, so that the system gains no architecture.
guest_apt() {
  "apt-$1" -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
    -o Dir::Cache="$work" -o Dir::State="$work" -o Dir::State::status=/dev/null \
    -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)" "${@:2}"
}

fetch_packages() (
  rm -rf "$root"
  mkdir -p "$work"/{archives,lists}/partial "$root"
  cd "$work/archives"
  guest_apt get update
  guest_apt get install --download-only --no-install-recommends "${packages[@]}"
  guest_apt get download "$(guest_apt cache depends "$kernel" | sed -n 's/.*Depends: //p')"
  for package in *.deb; do dpkg-deb -x "$package" "$root"; done

  # The library is built with Debian 12's libunwind, and must work with Debian 13's too.
  cd "$work"
  echo 'deb http://deb.debian.org/debian trixie main' >trixie.list
  trixie=(-o Dir::Etc::SourceList="$work/trixie.list" -o Dir::Etc::SourceParts=/dev/null)
  guest_apt get "${trixie[@]}" update
  guest_apt get "${trixie[@]}" download libunwind8
  dpkg-deb -x libunwind8_*.deb "$root/trixie"

  # Bazel takes the linker from the compiler's directory, and /usr/bin has the host's.
  printf '#!/bin/bash\nexec %q --sysroot=%q "$@"\n' "$machine-linux-gnu-gcc" "$root" >"$root/gcc"
  chmod +x "$root/gcc"
  echo "$kernel ${packages[*]}" >"$root/packages"
)

# Its links stay out of the tree, where //... would follow them.
build() {
  "${bazel[@]}" --symlink_prefix="$home/links/" --experimental_no_product_name_out_symlink \
    "${programs[@]}"
}

# The packages, and in /tidemark the programs with their runfiles.
make_initrd() (
  mkdir -p "$work"/disk/{dev,proc,sys,tidemark,tmp}
  for program in "${programs[@]}"; do
    cp -rLf "$home/links/bin/$program.runfiles/tidemark" "$work/disk"
  done
  cp examples/lisp/*.lisp "$work/disk/tidemark/examples"
  cp tests/machines/init.sh "$work/disk/init"
  cd "$root"
  find . \( -name boot -o -name modules -o -name include -o -name '*.a' \) -prune -o -print |
    cpio -o -H newc -R 0:0 --quiet
  cd "$work/disk"
  find . | cpio -o -H newc -R 0:0 --quiet
)

# Takes a time limit, and flags for QEMU.
boot() {
  timeout --foreground "$1" "qemu-system-$machine" "${qemu[@]}" -smp 2 "${@:2}" -m 4G -nic none \
    -no-reboot -display none -serial stdio -kernel "$root"/boot/vmlinuz-* </dev/null
}

[[ $(cat "$root/packages" 2>/dev/null) == "$kernel ${packages[*]}" ]] || fetch_packages
build
make_initrd >"$work/initrd"
# Inside another virtual machine, KVM may open and then hang. With no initrd, a boot ends at once.
if boot 5s -accel kvm &>/dev/null; then emulation=(-accel kvm); fi
boot 1h "${emulation[@]}" -initrd "$work/initrd" | tee "$home/console" |
  sed -un "s/^== /$machine: /p"
grep -q '^== All passed' "$home/console" || {
  echo "$machine: failed, see $home/console" >&2
  exit 1
}
