#!/usr/bin/env bash
# Checks that every reduction of integers, floats and doubles has its NEON and its SVE instruction,
# when compiled as the library is for users. Run it from the top of a build tree for aarch64.
set -euo pipefail
top=$(dirname "$(realpath "$0")")/../..

aarch64-linux-gnu-g++ -std=c++20 -O2 -I. -I"$top/src" -c "$top/src/collective/kernels.cpp" -o kernels.o
aarch64-linux-gnu-objdump -dC --no-show-raw-insn kernels.o >kernels.s

# expect KERNEL OPERATION TYPE REGEX: operations are numbered as in ReduceOp.
status=0
expect() {
  local name="$1<(transom::ReduceOp)$2, $3>" found
  if found=$(awk -v name="$name" '/^[0-9a-f]+ </ {inside = index($0, name)} inside' kernels.s |
    grep -E "\s$4" | sed -n '1s/^[^\t]*\t//p'); then
    echo "$name: $found"
  else
    echo "$name has no instruction like '$4'"
    status=1
  fi
}

# both OPERATION TYPE LANES NEON SVE
both() {
  expect narrow_kernel "$1" "$2" "($4)\s+v[0-9]+\.$3"
  expect wide_kernel "$1" "$2" "($5)\s+[zp][0-9]+\.[bhsd]"
}

and=0 or=1 xor=2 max=3 min=4 sum=5 product=6
for integer in 'char:16b' 'short:8h' 'int:4s' 'long:2d'; do
  signed=${integer%:*} unsigned="unsigned ${integer%:*}" lanes=${integer#*:}
  both $and "$unsigned" 16b and and
  both $or "$unsigned" 16b orr orr
  both $xor "$unsigned" 16b eor eor
  both $sum "$unsigned" "$lanes" add add
  for operation in $max $min; do
    both "$operation" "${signed/char/signed char}" "$lanes" 'smax|smin|cmg[et]' 'cmp[gl][et]'
    both "$operation" "$unsigned" "$lanes" 'umax|umin|cmh[is]' 'cmp(h[is]|l[os])'
  done
  if [[ $signed == long ]]; then
    expect wide_kernel $product "$unsigned" 'mul\s+z[0-9]+\.d' # NEON has no such multiplication
  else
    both $product "$unsigned" "$lanes" mul mul
  fi
done
for real in float:4s double:2d; do
  both $sum "${real%:*}" "${real#*:}" fadd fadd
  both $product "${real%:*}" "${real#*:}" fmul fmul
  both $max "${real%:*}" "${real#*:}" fcmgt 'fcm[gl]t'
  both $min "${real%:*}" "${real#*:}" fcmgt 'fcm[gl]t'
done
exit $status
