#!/bin/bash
# check.sh HOST:PORT ACTUAL GOLDEN sends two files that state their own dtypes, in one message of
# up to 64 MiB. It exits as the CLI does. $PRECISION_TLS_CA and $PRECISION_TOKEN are used if they are
# set. grpcurl learns the API from the server.
flags=(-max-time 600 -d @)
if [[ -n $PRECISION_TLS_CA ]]; then flags+=(-cacert "$PRECISION_TLS_CA"); else flags+=(-plaintext); fi
# shellcheck disable=SC2016 # grpcurl expands it, which keeps the token out of the process list.
[[ -z $PRECISION_TOKEN ]] || flags+=(-expand-headers -H 'authorization: Bearer ${PRECISION_TOKEN}')
id=$(cat /proc/sys/kernel/random/uuid)

tensor() {
  if [[ -r $1 && ! -d $1 ]]; then echo "{\"data\": \"$(base64 -w0 "$1")\"}"; else echo '{"unavailable": "no such file"}'; fi
}

for pause in 0 0.1 0.2 0.4 0.8 1.6 3.2; do
  sleep $pause
  report=$(grpcurl "${flags[@]}" "$1" precision.v1.PrecisionService/Check <<END
{"request_id": "$id", "criteria": {"standard": "roundoff"},
 "outputs": [{"actual": $(tensor "$2"), "golden": $(tensor "$3")}]}
END
  )
  # grpcurl exits with 64 plus the call's status, and with 1 if it cannot connect. Those
  # that are retried are CANCELLED, UNKNOWN, INTERNAL and UNAVAILABLE.
  case $? in
    0)
      grep '"summary"' <<<"$report"
      grep -q '^  "verdict": "VERDICT_PASS"' <<<"$report"
      exit
      ;;
    1 | 65 | 66 | 77 | 78) ;;
    67 | 72) exit 2 ;;
    *) exit 3 ;;
  esac
done
exit 3
