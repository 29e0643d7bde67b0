# shellcheck shell=bash disable=SC2034
# What each of ./run's commands needs, and how it is installed.

build_packages=(
  cmake g++ ninja-build pkg-config protobuf-compiler protobuf-compiler-grpc libprotobuf-dev
  libgrpc-dev libgrpc++-dev libabsl-dev libspdlog-dev prometheus-cpp-dev libhwy-dev libcli11-dev
  nlohmann-json3-dev libcpp-httplib-dev libssl-dev libc-ares-dev libre2-dev zlib1g-dev
  libcurl4-openssl-dev libsqlite3-dev libpq-dev libjs-chart.js libgtest-dev libgmock-dev
  libbenchmark-dev libisal-dev
)
demo_packages=(python3 python3-numpy)
test_packages=(
  "${demo_packages[@]}" python3-pytest python3-grpcio python3-protobuf postgresql prometheus haproxy
  openssl git procps pgbouncer
)
package_packages=(dpkg-dev file)
test_all_packages=(
  "${package_packages[@]}" chromium chromium-driver python3-selenium systemd golang-go
  golang-github-golang-protobuf-1-5-dev golang-google-grpc-dev protoc-gen-go protoc-gen-go-grpc
)
lint_packages=(clang-format clang-tidy shellcheck git)
sanitizer_packages=(clang libclang-rt-dev llvm)
arm_packages=(g++-aarch64-linux-gnu qemu-user googletest)

# From conda-forge, as Debian lacks them.
lint_tools=(python=3.12 buf ruff mypy types-protobuf numpy pytest)
test_all_tools=(
  python=3.12 pytorch-cpu numpy ml_dtypes onnx grpcio protobuf pytest pip setuptools grpcurl nodejs
  kubernetes-helm docker-compose
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
need() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian. Going on, in case you have the equivalents of: $*" >&2
    return
  fi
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

# need_tools NAME PACKAGE... makes the environment build-tools/NAME, and puts it first on PATH.
need_tools() {
  local prefix=$PWD/build-tools/$1
  shift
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
  PATH=$prefix/bin:$PATH
}
