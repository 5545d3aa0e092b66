#!/bin/busybox sh
# The first process of the machine that aarch64.sh boots.
# shellcheck shell=dash
set -e
/bin/busybox --install -s /bin
trap 'poweroff -f' EXIT
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo 'root:x:0:0::/:' >/etc/passwd
ulimit -n 32

# Each script needs more memory or descriptors than it may have, so it ends only if cycles work.
for marking in auto snapshot stopped; do
  for script in *.lisp; do
    echo "== $script with marking=$marking"
    TIDEMARK_OPTIONS=marking=$marking,verify=1 ./interpreter "$script" 4
  done
done

echo "== A leak scan"
echo "(print 'scanned)" >/scan
TIDEMARK_OPTIONS=leaks=report,output=/report ./interpreter /scan
grep -q '"scans":\[{' /report
echo "All passed"
