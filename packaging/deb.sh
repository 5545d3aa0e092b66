#!/usr/bin/env bash
# Builds the Debian package: deb.sh OUTPUT VERSION PART...
set -euo pipefail
umask 022
output=$(realpath "$1") version=$2 here=$(dirname "$(realpath -s "$0")")
shift 2

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
libdir=lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
"$here/layout.sh" "$work/debian/tidemark/usr" "$libdir" "$version" "$@"

# dpkg-shlibdeps wants to run in a source package.
cd "$work"
touch debian/control
mkdir debian/tidemark/DEBIAN
depends=$(dpkg-shlibdeps -O debian/tidemark/usr/{bin/tidemark,"$libdir/libtidemark.so.$version"})

cd debian/tidemark
for page in usr/share/man/*/*; do
  if [[ -L $page ]]; then ln -s tidemark.3.gz "$page.gz" && rm "$page"; else gzip -9n "$page"; fi
done
sed -e "s/@VERSION@/$version/; s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
  -e "s/@SIZE@/$(du -sk --apparent-size usr | cut -f1)/; s/@DEPENDS@/${depends#*=}/" \
  "$here/control" >DEBIAN/control
echo "libtidemark ${version%%.*} tidemark (>= $version)" >DEBIAN/shlibs
echo 'activate-noawait ldconfig' >DEBIAN/triggers
find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums

# A fixed time makes the package the same at every build.
SOURCE_DATE_EPOCH=946684800 dpkg-deb --root-owner-group -Zgzip --build . "$output" >/dev/null
