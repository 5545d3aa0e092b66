#!/usr/bin/env bash
# Lays the built parts out under a prefix: layout.sh PREFIX LIBDIR VERSION PART...
set -euo pipefail
umask 022
prefix=$1 libdir=$2 version=$3
shift 3

# The way from LIBDIR back to the prefix, so that the installed tree can be moved.
up=$(realpath -ms --relative-to="/$libdir" /)

copy() { install -D -m 644 "$1" "$prefix/$2"; }

fill() {
  sed "s|@VERSION@|$version|g; s|@LIBDIR@|$libdir|g; s|@UP@|$up|g" "$1" | copy /dev/stdin "$2"
}

# Symbols stay, so that stack traces through the library have names.
copy_binary() {
  install -D -m "$3" "$1" "$prefix/$2"
  strip --strip-debug "$prefix/$2"
}

for part in "$@"; do
  name=${part##*/}
  case $name in
    tidemark) copy_binary "$part" bin/tidemark 755 ;;
    libtidemark.so)
      copy_binary "$part" "$libdir/$name.$version" 644
      ln -s "$name.$version" "$prefix/$libdir/$name.${version%%.*}"
      ln -s "$name.${version%%.*}" "$prefix/$libdir/$name"
      ;;
    libtidemark-gc.so)
      # In a folder of its own, where it cannot shadow the system's libgc.
      copy_binary "$part" "$libdir/tidemark/$name" 644
      ln -s "$name" "$prefix/$libdir/tidemark/libgc.so.1"
      ;;
    *.h | *.hpp) copy "$part" "include/$name" ;;
    *.pc) fill "$part" "$libdir/pkgconfig/$name" ;;
    *.cmake) fill "$part" "$libdir/cmake/Tidemark/$name" ;;
    *.[13]) fill "$part" "share/man/man${name##*.}/$name" ;;
    *.bash) copy "$part" share/bash-completion/completions/tidemark ;;
    seccomp.json) copy "$part" "share/tidemark/$name" ;;
    LICENSE) copy "$part" share/doc/tidemark/copyright ;;
    *)
      echo "layout.sh: no place for $part" >&2
      exit 1
      ;;
  esac
done

# So that `man tidemark_alloc` finds the page.
grep -oP '\btidemark_\w+(?=\()' "$prefix/include/tidemark.h" | sort -u | while read -r function; do
  ln -s tidemark.3 "$prefix/share/man/man3/$function.3"
done
