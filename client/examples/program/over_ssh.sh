#!/bin/bash
# over_ssh.sh HOST PROGRAM [ARGUMENT...] runs a trial on another machine, and brings back output/.
# The exit status is the program's, 255 if ssh fails, or 75 if the files cannot be moved.
set -euo pipefail
cp "$2" program
tar -cf trial.tar program input output
# ssh hands its words to a shell, so they are quoted for that.
arguments=$(for word in "${@:3}"; do printf '%q ' "$word"; done)
remote=$(
  cat <<END
folder=\$(mktemp -d) || exit 75
trap 'rm -rf "\$folder"' EXIT
cd "\$folder" && tar -xf - || exit 75
./program $arguments >&2 || exit
tar -cf - output || exit 75
END
)
ssh -- "$1" "$remote" <trial.tar >output.tar
tar -xf output.tar output || exit 75
