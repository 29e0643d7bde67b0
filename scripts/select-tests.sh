# shellcheck shell=bash disable=SC2034
# Which tests ./run's commands run. tests/ mirrors the source, so a PATH may be of either.

# select_tests [PATH...] [FLAG...] sets `flags`, and sorts the tests below the paths, or all, into
#
#   gtests         the GoogleTest programs, one for each folder
#   plain_tests    the pytest files that need only Debian's packages
#   client_tests   those of them that are the Python client's
#   torch_tests    the files that need PyTorch, which are named *_torch.py
#   tool_tests     the files that need other tools
select_tests() {
  local places=() place file
  while (($#)) && [[ $1 != -* ]]; do
    place=tests/${1#tests/}
    if [[ ! -e $place ]]; then
      echo "There are no tests at $place." >&2
      exit 2
    fi
    places+=("${place%/}")
    shift
  done
  flags=("$@") gtests=() plain_tests=() client_tests=() torch_tests=() tool_tests=()
  while read -r file; do
    case $file in
      *.cc)
        place=$(dirname "${file#tests/}")
        place=${place//\//_}_tests
        [[ " ${gtests[*]} " == *" $place "* ]] || gtests+=("$place")
        ;;
      tests/soak/* | tests/gpu/*) ;;
      *_torch.py) torch_tests+=("$file") ;;
      tests/client/examples/* | tests/deploy/* | tests/packages/* | tests/server/service/web/*)
        tool_tests+=("$file")
        ;;
      tests/client/python/*) client_tests+=("$file") ;&
      *) plain_tests+=("$file") ;;
    esac
  done < <(find "${places[@]:-tests}" -name '*_test.cc' -o -name 'test_*.py' | sort -u)
}

require_tests() {
  (($# > 0)) && return
  echo "This command runs none of those tests; see test, test-torch and test-tools in ./run help." >&2
  exit 2
}
