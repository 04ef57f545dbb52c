#!/usr/bin/env bash
# `fuzz/run.sh SECONDS [TARGET...]` fuzzes each target, or all of them, for that long.
# It needs `cargo install --locked cargo-fuzz`. Sanitisers need a nightly compiler, so they are off.
set -euo pipefail
cd "$(dirname "$0")"

seconds=${1:?usage: fuzz/run.sh SECONDS [TARGET...]}
shift
if [ $# -eq 0 ]; then
    mapfile -t targets < <(cargo fuzz list)
    set -- "${targets[@]}"
fi

for target in "$@"; do
    mkdir -p "corpus/$target"
    cargo fuzz run --sanitizer none --release --debug-assertions --codegen-units 16 \
        "$target" "corpus/$target" "seeds/$target" \
        -- -dict="dictionaries/$target.dict" -max_total_time="$seconds" -max_len=4096 \
        -len_control=0 -timeout=60 -print_final_stats=1
done
