# Sourced by the other scripts.

# Installs those of the given Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Make sure that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq ${apt_options:-} "${missing[@]}" >/dev/null
}

is_ubuntu() { grep -qx 'ID=ubuntu' /etc/os-release 2>/dev/null; }

# Installs Python packages into the environment that is named first. uv takes a fraction of pip's time, and links
# a second environment's torch from its cache. UV_DEFAULT_INDEX names another index than PyPI.
install_python() {
  [ -x .venv/bin/uv ] || .venv/bin/pip install --quiet uv
  .venv/bin/uv pip install --quiet --python "$1/bin/python" "${@:2}"
}

# Installs clang, its sanitizers and clang-tidy, and sets clang_suffix to the ending of their names. Version 22 is
# taken where apt has it, since its clang-tidy skips the system's headers, which are more than half of the work.
install_clang() {
  clang_suffix=
  if command -v clang-tidy-22 >/dev/null || [ -n "$(apt-cache show clang-tidy-22 2>/dev/null)" ]; then clang_suffix=-22; fi
  apt_options=--no-install-recommends install_packages {clang,clang-tidy}$clang_suffix "libclang-rt$clang_suffix-dev"
}

# The project's files that match the given patterns, each ending in a zero byte.
project_files() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

# For CMake, in builds that are made whole. Large units and precompiled headers slow only a rebuild.
whole_build=(FUSESCOPE_PCH=ON CMAKE_UNITY_BUILD_BATCH_SIZE=0)
# clang runs OpenMP's loops on one thread, since its own library for them cannot be installed beside another version.
clang_openmp=(-DOpenMP_CXX_FLAGS=-fopenmp=libgomp -DOpenMP_CXX_LIB_NAMES=gomp "-DOpenMP_gomp_LIBRARY=libgomp.so.1")
