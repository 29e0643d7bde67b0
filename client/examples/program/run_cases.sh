#!/bin/bash
# run_cases.sh FOLDER builds rms_norm.cc for each exported case, and runs it there. It needs no Python.
set -euo pipefail
source=$(realpath "$(dirname "$0")/rms_norm.cc")
builds=$(mktemp -d)
trap 'rm -rf "$builds"' EXIT
for case in "$1"/*/; do
  rows=$(sed -n 's/^rows=//p' "$case/draws.txt")
  width=$(sed -n 's/^width=//p' "$case/draws.txt")
  [[ -x $builds/$width ]] || c++ -std=c++20 "-DWIDTH=$width" "$source" -o "$builds/$width"
  rm -f "$case"/output/*
  (cd "$case" && "$builds/$width" "$rows") || echo "$case: exit status $?" >&2
done
