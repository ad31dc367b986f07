#!/bin/sh
# The lease loop in curl: a Metropolis sampler of a standard normal. It needs jq and awk.
#
#     sh examples/metropolis.sh [run name] [steps]
set -eu
run="${GAINKEEPER_URL:-http://127.0.0.1:8000}/v1/runs/${1:-metropolis-curl}"
steps="${2:-20000}"

# Responses go to a file, which curl empties before a retry. Its output would keep both bodies.
response=$(mktemp)
trap 'rm -f "$response"' EXIT

# A repeated request with the same writer and sequence is applied once, so retrying is safe.
call() {
    : > "$response"
    curl --silent --show-error --fail-with-body --retry 30 --retry-connrefused \
        --header 'Content-Type: application/json' \
        --header "Authorization: Bearer ${GAINKEEPER_TOKEN:-none}" \
        --output "$response" --request "$@" || { cat "$response" >&2; exit 1; }
}

call PUT "$run" --data '{"operators": [
    {"id": "walk", "value": 1e6, "gain_exponent": 0.6, "target_acceptance": 0.44}]}'
call PUT "$run/chains/0"
writer=$(jq -r .writer "$response")

x=0 made=0 sequence=0
while [ "$made" -lt "$steps" ]; do
    set -- $(jq '.operators.walk | .value, .report_after' "$response")
    value=$1 proposals=$(($2 < steps - made ? $2 : steps - made))
    made=$((made + proposals)) sequence=$((sequence + 1))

    set -- $(LC_ALL=C awk -v x="$x" -v size="$value" -v n="$proposals" -v seed="$sequence" 'BEGIN {
        srand(seed)
        for (i = 0; i < n; i++) {
            y = x + size * (2 * rand() - 1)
            log_alpha = (x * x - y * y) / 2
            alpha = log_alpha >= 0 ? 1 : log_alpha < -700 ? 0 : exp(log_alpha)
            total += alpha
            if (rand() < alpha) { x = y; accepted++ }
        }
        printf "%.17g %d %.17g", x, accepted, total / n
    }')
    x=$1

    call POST "$run/reports" --data "{\"writer\": \"$writer\", \"sequence\": $sequence,
        \"operators\": {\"walk\":
            {\"proposals\": $proposals, \"accepted\": $2, \"mean_acceptance\": $3}}}"
done

jq --compact-output '.operators.walk | {value, proposals, accepted}' "$response"
call DELETE "$run/chains/0"
