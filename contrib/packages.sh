# Sourced by demo, check and .ci/run: what each needs, by its Debian name.
# shellcheck shell=bash disable=SC2034

build_packages=(autoconf automake g++ libdw-dev libhwloc-dev libibverbs-dev libopenmpi-dev libtool
  make openmpi-bin pkg-config)
test_packages=(clang cmake environment-modules gdb gfortran ibverbs-providers iproute2
  libclang-rt-dev libgtest-dev libmpich-dev lld man-db mpich python3 valgrind)
lab_packages=(busybox-static cpio debian-archive-keyring kmod qemu-system-x86 xz-utils)
# What Slurm and MUNGE link. contrib/lab/fetch-slurm unpacks those two, so that no daemon starts.
slurm_packages=(libdbus-1-3 libnuma1 libpam0g libpmix-dev libreadline8)
debian_packages=(ccache debhelper dpkg-dev lintian)
browser_packages=(chromium fonts-dejavu-core)
lint_packages=(clang-format clang-tidy g++-aarch64-linux-gnu git mypy pyflakes3 relacy-dev shellcheck)

# On Debian, names and installs those of the packages that are missing. Elsewhere it lists them.
need_packages() {
  local package missing=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  if [[ ! -e /etc/debian_version ]]; then
    echo "This is not Debian. Have your system's forms of these packages installed: $*"
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "Installing what is missing: ${missing[*]}"
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "That takes root, and there is no sudo. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  # A source that is down need not be one that has our packages; if it is, the install says so.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" apt-get -qq install -y --no-install-recommends -oAcquire::Retries=3 \
    "${missing[@]}" >/dev/null
}

# GPU memory is tested on a double of the driver, which takes only cuda.h. Debian's main archive
# lacks that, so where no CUDA Toolkit is installed it comes from conda-forge. Fails if there is none.
need_cuda_header() {
  local place nvcc fetched=${XDG_CACHE_HOME:-$HOME/.cache}/transom-cuda
  nvcc=$(command -v nvcc) || true
  for place in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda /opt/cuda /usr; do
    [[ ! -f $place/include/cuda.h ]] || return 0
  done
  place=$fetched/targets/x86_64-linux
  if [[ ! -f $place/include/cuda.h ]] && command -v micromamba >/dev/null; then
    echo "Installing cuda.h into $fetched"
    micromamba create --quiet --yes --prefix "$fetched" --override-channels --channel conda-forge \
      --no-deps cuda-cudart-dev_linux-64=13.2 >/dev/null || true
  fi
  [[ -f $place/include/cuda.h ]] && export CUDA_HOME=$place
}

# Debian 12 has only Open MPI 4. Sets open_mpi_5 to a prefix with conda-forge's, or fails.
need_open_mpi_5() {
  open_mpi_5=${XDG_CACHE_HOME:-$HOME/.cache}/transom-openmpi5
  if [[ ! -x $open_mpi_5/bin/mpicc ]] && command -v micromamba >/dev/null; then
    echo "Installing Open MPI 5 into $open_mpi_5"
    micromamba create --quiet --yes --prefix "$open_mpi_5" --override-channels --channel conda-forge \
      openmpi=5 >/dev/null || true
  fi
  [[ -x $open_mpi_5/bin/mpicc ]]
}

# Sets nvcc_home to a prefix with conda-forge's nvcc and ptxas, or fails. The packages come without
# their dependencies, which would bring another g++.
need_nvcc() {
  local parts=(cuda-{nvcc,nvvm,crt}-tools cuda-nvvm-impl
    cuda-{nvcc-dev,nvvm-dev,crt-dev,cudart-dev,cudart-static,cccl}_linux-64)
  nvcc_home=${XDG_CACHE_HOME:-$HOME/.cache}/transom-nvcc
  if [[ ! -x $nvcc_home/bin/nvcc ]] && command -v micromamba >/dev/null; then
    echo "Installing nvcc into $nvcc_home"
    micromamba create --quiet --yes --prefix "$nvcc_home" --override-channels --channel conda-forge \
      --no-deps "${parts[@]/%/=13.2}" >/dev/null || true
  fi
  [[ -x $nvcc_home/bin/nvcc ]]
}
