#!/usr/bin/env bash
# Prints the instructions in one call through tooldef and through bare serde, as callgrind counts
# them. Unlike times, they do not depend on what else the machine is doing.
set -euo pipefail
cd "$(dirname "$0")"

target=${CARGO_TARGET_DIR:-$PWD/target}
profiles=$target/callgrind
cargo build --quiet --release --package bench-calls --bin repeat
mkdir -p "$profiles"

count() {
    local profile=$profiles/$1.$2
    valgrind --quiet --tool=callgrind --toggle-collect='repeat::measured*' \
        --callgrind-out-file="$profile" "$target/release/repeat" "$1" "$2" "$3"
    awk -v times="$3" '/^totals:/ { printf "%.0f", $2 / times }' "$profile"
}

printf '%-12s%10s%10s%10s\n' call serde tooldef multiple
while read -r call times; do
    floor=$(count serde "$call" "$times")
    own=$(count tooldef "$call" "$times")
    awk -v call="$call" -v floor="$floor" -v own="$own" \
        'BEGIN { printf "%-12s%10d%10d%10.2f\n", call, floor, own, own / floor }'
done <<'CALLS'
add 10000
order-4 2000
order-1000 20
CALLS
echo "To see where they go: callgrind_annotate $profiles/tooldef.add"
