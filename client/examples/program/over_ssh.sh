#!/bin/bash
# over_ssh.sh HOST PROGRAM [ARGUMENT...] runs a trial on another machine, and brings back output/.
# The exit status is the program's, or 255 if ssh fails.
set -euo pipefail
cp "$2" program
# ssh hands its words to a shell, so they are quoted for that.
run="./program $(for word in "${@:3}"; do printf '%q ' "$word"; done)"
tar -cf trial.tar program input output
# shellcheck disable=SC2029
ssh -- "$1" "cd \$(mktemp -d) && trap 'rm -rf \"\$PWD\"' EXIT && tar -xf - && $run >&2 && tar -cf - output" \
  <trial.tar >output.tar
tar -xf output.tar output
