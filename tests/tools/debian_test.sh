#!/usr/bin/env bash
# debian_test.sh TARBALL: builds the Debian packages in ./debian, and installs them beside Open MPI.
# Run it as root. What a test installs goes to overlays that no other process sees.
# shellcheck source=tests/tools/harness.sh
source "$(dirname "$0")/harness.sh"

tarball=$(realpath "$1")
packages=$build_dir/debian
open_mpi=(libopenmpi-dev libopenmpi3 openmpi-bin openmpi-common)

if [[ -z ${DEBIAN_TEST_HAS_OWN_MOUNTS:-} ]]; then
  DEBIAN_TEST_HAS_OWN_MOUNTS=1 exec unshare --mount "$0" "$@"
fi

overlay_the_system() {
  local folder
  mkdir layers
  mount -t tmpfs tmpfs layers
  trap 'umount -l /etc /usr /var layers' EXIT
  for folder in etc usr var; do
    mkdir layers/$folder{,.work}
    mount -t overlay overlay -o "lowerdir=/$folder,upperdir=$PWD/layers/$folder,workdir=$PWD/layers/$folder.work" /$folder
  done
}

# dpkg --verify does not look at links, so this lists the type, target and content of each file.
open_mpi_files() {
  local file
  dpkg --listfiles "${open_mpi[@]}" | while read -r file; do
    if [[ -L $file ]]; then echo "$file $(readlink "$file")"; elif [[ -f $file ]]; then cksum "$file"; fi
  done
}

# runs_the_readme OSHCC OSHRUN
runs_the_readme() {
  # shellcheck disable=SC2016  # Markdown's backticks
  sed -n '/^```c$/,/^```$/{/```/!p}' "$source_dir/README.md" >ring.c
  succeeds "$1" ring.c -o ring
  succeeds "$2" -n 2 ./ring
  expect_lines 2 '^PE (0 heard from PE 1|1 heard from PE 0)$'
  succeeds ldd ring
  expect_lines 1 'libtransom.so.0 => /(usr/)?lib/'
  expect_lines 0 liboshmem
}

# The other tests use what this one builds.
test_1_the_packages_build() {
  rm -rf "$packages"
  mkdir -p "$packages/source"
  cd "$packages/source"
  tar -xf "$tarball" --strip-components 1
  cp -r contrib/packaging/debian .
  printf 'execute_after_dh_auto_configure:\n\tcd build && ../tests/matrix/unify ^src/\n' >>debian/rules
  PATH=/usr/lib/ccache:$PATH DEB_BUILD_OPTIONS="nocheck ${DEB_BUILD_OPTIONS:-}" dpkg-buildpackage -b -us -uc
}

test_lintian_finds_no_fault() { succeeds lintian --fail-on error,warning "$packages"/*.changes; }

test_the_packages_work_beside_open_mpi() {
  overlay_the_system
  open_mpi_files >before
  succeeds dpkg --install "$packages"/*transom{,0}_*.deb
  diff before <(open_mpi_files)
  PATH=/usr/bin runs_the_readme transom-oshcc transom-oshrun
  PATH=/usr/lib/transom/bin:/usr/bin runs_the_readme oshcc oshrun
  succeeds transom-oshfort /usr/share/doc/transom/examples/heat.f90 -o heat
  succeeds transom-oshrun -n 2 ./heat
  succeeds /usr/bin/oshcc --showme:version
  expect_lines 1 'Open (MPI|SHMEM)'

  eval "succeeds cc ring.c -o ring $(pkg-config --cflags --libs transom)"
  succeeds transom-oshrun -n 2 ./ring
  succeeds cc ring.c -o ring -I/usr/lib/transom/include /usr/lib/transom/lib/liboshmem.so
  succeeds transom-oshrun -n 2 ./ring
  expect_status 1 cc ring.c -I/usr/lib/transom/include -loshmem
  expect_lines 1 'undefined reference to .transom_shmem_h_needs_libtransom'
  expect_status 1 transom-oshcc ring.c -o both /usr/lib/*/openmpi/lib/liboshmem.so
  expect_lines 1 "liboshmem.so is not Transom's library"
  succeeds /usr/bin/mpicc.openmpi ring.c -o mixed /usr/lib/transom/lib/liboshmem.so
  expect_status 1 ./mixed
  expect_lines 1 "without Transom's shmem.h"
  succeeds transom-oshrun -n 2 transom-bench --time 0.01 --sizes 8 get-latency
  succeeds man transom-oshc++
  expect_lines 1 'Transom Manual'

  succeeds dpkg --purge transom libtransom0
  diff before <(open_mpi_files)
  [[ ! -e /usr/lib/transom ]] || fail '/usr/lib/transom is left'
}

test_make_install_in_usr_leaves_open_mpi_whole() {
  overlay_the_system
  open_mpi_files >before
  local in_usr=(make -C "$packages/source/build" prefix=/usr)
  succeeds "${in_usr[@]}" install
  diff before <(open_mpi_files)
  succeeds transom-oshcc --showme:version
  succeeds "${in_usr[@]}" uninstall
  diff before <(open_mpi_files)
}

run_tests Debian
