# shellcheck shell=bash disable=SC2034
# What each of ./run's commands needs, and how it is installed.

build_packages=(
  ccache cmake g++ ninja-build pkg-config protobuf-compiler protobuf-compiler-grpc libprotobuf-dev
  libgrpc-dev libgrpc++-dev libabsl-dev libspdlog-dev prometheus-cpp-dev libhwy-dev libcli11-dev
  nlohmann-json3-dev libcpp-httplib-dev libssl-dev libc-ares-dev libre2-dev zlib1g-dev
  libcurl4-openssl-dev libsqlite3-dev libpq-dev libjs-chart.js libgtest-dev libgmock-dev
  libbenchmark-dev libisal-dev libdlpack-dev libicu-dev
)
demo_packages=(python3 python3-numpy python3-grpcio python3-protobuf)
test_packages=(
  "${demo_packages[@]}" python3-pytest python3-pytest-xdist postgresql
  prometheus haproxy openssl git procps pgbouncer
)
package_packages=(dpkg-dev file)
test_all_packages=(
  "${package_packages[@]}" chromium chromium-driver python3-selenium python3-venv python3-yaml systemd
  golang-go golang-github-golang-protobuf-1-5-dev golang-google-grpc-dev protoc-gen-go protoc-gen-go-grpc
)
lint_packages=(clang-format clang-tidy shellcheck git)
sanitizer_packages=(clang libclang-rt-dev llvm)
arm_packages=(g++-aarch64-linux-gnu qemu-user googletest)

# In place of the first three lists, with PRECISION_DEPS=conda. It has no HAProxy or PgBouncer.
conda_packages=(
  gcc=14 gxx=14 "sysroot_linux-$([[ $HOSTTYPE == aarch64 ]] && echo aarch64 || echo 64)=2.28"
  ccache patchelf pip setuptools wheel cmake ninja pkg-config libgrpc libprotobuf libabseil spdlog fmt
  prometheus-cpp libhwy cli11 nlohmann_json cpp-httplib openssl zlib libcurl libsqlite libpq gtest gmock
  benchmark isa-l nodejs dlpack icu python=3.12 numpy pytest pytest-xdist grpcio protobuf postgresql
  prometheus git
)

# From conda-forge, as Debian lacks them.
lint_tools=(python=3.12 buf ruff mypy types-protobuf numpy pytest)
test_all_tools=(
  python=3.12 pytorch-cpu numpy ml_dtypes onnx grpcio protobuf pytest pytest-xdist pip setuptools
  jax 'jaxlib=*=cpu*' transformers auditwheel grpcurl nodejs kubernetes-helm docker-compose
)
# Triton's interpreter turns arrays of one element into integers, which NumPy 2.5 refuses.
triton_tools=(python=3.12 pytorch-cpu triton "numpy<2.5" grpcio protobuf pytest)

deps=${PRECISION_DEPS:-$(command -v apt-get >/dev/null && echo debian || echo conda)}

# What is dear to make lies outside the checkout, as ccache's files do, so that every clone has it.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/precision

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
need() {
  [[ $deps == debian ]] || {
    need_conda
    return
  }
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}" >&2
  as_root apt-get -qq update >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

need_conda() {
  need_tools conda "${conda_packages[@]}"
  local prefix=$cache/conda
  # conda-forge lacks the dashboard's one script.
  [[ -d $prefix/node_modules/chart.js ]] ||
    npm install --silent --ignore-scripts --no-audit --no-fund --prefix "$prefix" chart.js@3.9.1 >&2
  export CC=$prefix/bin/gcc CXX=$prefix/bin/g++ CMAKE_PREFIX_PATH=$prefix PRECISION_TEST_CONDA=$prefix
  export PKG_CONFIG_LIBDIR=$prefix/lib/pkgconfig:$prefix/share/pkgconfig
}

# need_tools NAME PACKAGE... makes the environment $cache/NAME, and puts it first on PATH.
need_tools() {
  local prefix=$cache/$1 lock
  shift
  # Another checkout may be installing it.
  mkdir -p "$cache"
  exec {lock}>"$prefix.lock"
  flock "$lock"
  if [[ $(cat "$prefix/wanted" 2>/dev/null) != "$*" ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "This command needs micromamba on PATH, to install from conda-forge: $*" >&2
      exit 1
    fi
    echo "Installing from conda-forge: $*" >&2
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge "$@" >&2
    echo "$*" >"$prefix/wanted"
  fi
  exec {lock}>&-
  PATH=$prefix/bin:$PATH
}
