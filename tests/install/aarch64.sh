#!/usr/bin/env bash
# Cross-compiles for aarch64, and runs the examples on an emulated machine. ./dev cross calls it:
# aarch64.sh CACHE_DIRECTORY
#
# qemu-user will not do: it has a thread of its own that never stops, which cancels every cycle.
set -euo pipefail
root=$1/arm64 output_base=$1/bazel-aarch64 links=$1/aarch64 triple=aarch64-linux-gnu
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# With lists of its own, so that the system gains no architecture.
fetch_packages() (
  local kernel options=(-qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o Dir::Cache="$work" -o Dir::State="$work" -o Dir::State::status=/dev/null
    -o APT::Sandbox::User="$(id -un)")
  mkdir -p "$work/lists/partial" "$root"
  cd "$work"
  apt-get "${options[@]}" update
  kernel=$(apt-cache "${options[@]}" depends linux-image-6.12-cloud-arm64 |
    sed -n 's/.*Depends://p')
  apt-get "${options[@]}" download "${kernel# }" busybox-static liblzma5 libunwind8 libunwind-dev
  for package in *.deb; do dpkg-deb -x "$package" "$root"; done
  # Bazel takes the linker from the compiler's directory, and /usr/bin has the host's.
  ln -s "/usr/bin/$triple-gcc" "$root/gcc"
)

# In an output base of its own, since another compiler would make the usual one start afresh.
# Its links stay out of the tree, where //... would follow them.
build() {
  bazel --batch --output_base="$output_base" build \
    --platforms=//third_party/aarch64:platform --extra_toolchains=//third_party/aarch64:toolchain \
    --repo_env=CC="$root/gcc" --action_env=CPLUS_INCLUDE_PATH="$root/usr/include/$triple" \
    --symlink_prefix="$links/" --experimental_no_product_name_out_symlink \
    //:libtidemark.so //examples:interpreter
}

boot() {
  local disk=$work/disk
  mkdir -p "$disk"/{bin,dev,etc,lib,proc}
  cp "$root/bin/busybox" "$disk/bin"
  cp "/usr/$triple"/lib/{ld-linux-aarch64.so.1,libc.so.6,libgcc_s.so.1,libm.so.6,libstdc++.so.6} \
    "$root"/{,usr/}lib/"$triple"/*.so.* "$links"/bin/libtidemark.so.0 "$disk/lib"
  cp "$links"/bin/examples/interpreter examples/lisp/*.lisp "$disk"
  cp tests/install/aarch64_init.sh "$disk/init"
  (cd "$disk" && find . | cpio -o -H newc --quiet) >"$work/initrd"
  qemu-system-aarch64 -M virt -cpu cortex-a72 -smp 2 -m 1G -nographic -nic none -no-reboot \
    -kernel "$root"/boot/vmlinuz-* -initrd "$work/initrd" -append 'quiet panic=-1' </dev/null
}

[[ -e $root/gcc ]] || fetch_packages
build
boot | tee "$work/console"
grep -q '^All passed' "$work/console"
echo "Built $links/bin/libtidemark.so"
