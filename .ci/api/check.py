"""Lists the public API of `tooldef`, and compares it with current.txt.

The lines are those of cargo-public-api, which does not follow a re-export into another crate. Every
item is spelt by its path in `tooldef`, so moving it between our crates changes nothing.
"""

import difflib
import json
import re
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
INNER_CRATES = ["tooldef_ledger", "tooldef_runtime", "tooldef_schema"]
INNER_PATH = re.compile(rf"\b({'|'.join(INNER_CRATES)})(?:::[a-z_0-9]+)*::([A-Z]\w*)")
# A program cannot rely on a missing impl, or name these unstable traits.
NO_PROMISE = re.compile(r"^impl(<.*>)? (!|core::marker::(Freeze|UnsafeUnpin) )")

Json = dict[str, Any]
# The path in `tooldef` of each item that an inner crate defines, by crate and name.
Exports = dict[tuple[str, str], str]


def items(docs: Json, module: int, path: str) -> Iterator[tuple[str, Json]]:
    """Each public item below a module, with its path."""
    for child in docs["index"][str(module)]["inner"]["module"]["items"]:
        item = docs["index"][str(child)]
        name = item["name"] or item["inner"]["use"]["name"]
        if "module" in item["inner"]:
            if not item["inner"]["module"]["is_stripped"]:
                yield from items(docs, child, f"{path}::{name}")
        else:
            yield f"{path}::{name}", item


def source(docs: Json, item: Json) -> list[str]:
    """The path at which an item is defined, if need be behind a `use`."""
    target = item["inner"].get("use", item)["id"]
    path: list[str] = docs["paths"][str(target)]["path"]
    return path


def respell(lines: list[str], exports: Exports) -> set[str]:
    """The lines as users of `tooldef` see them, without what it does not export."""
    redundant = {f"pub use {path}" for path in exports.values()}
    kept = set()
    for line in set(lines) - redundant:
        line = INNER_PATH.sub(lambda it: exports.get((it[1], it[2]), it[0]), line)
        owner = re.search(r"\btooldef\w*", line.rpartition(" for ")[2])
        is_internal = owner is not None and owner[0] in INNER_CRATES
        if not is_internal and not NO_PROMISE.match(line):
            # Any inner path that is left is that of a hidden trait in a bound.
            kept.add(INNER_PATH.sub(r"\2", line))
    return kept


def current_api(folder: Path) -> set[str]:
    lines = []
    exports: Exports = {}
    for crate in ["tooldef", *INNER_CRATES]:
        file = folder / f"{crate}.json"
        command = ["cargo-public-api", "--omit=blanket-impls", f"--rustdoc-json={file}"]
        lines += subprocess.check_output(command, text=True).splitlines()
        if crate == "tooldef":
            docs = json.loads(file.read_text())
            for path, item in items(docs, docs["root"], crate):
                home, *_, name = source(docs, item)
                if home in INNER_CRATES:
                    exports[home, name] = path
    manifest = tomllib.loads((HERE / "../../tooldef/Cargo.toml").read_text())
    lines += [f"feature {name}" for name in manifest["features"]]
    return respell(lines, exports)


def text(api: set[str]) -> str:
    """The lines, grouped by the item that each is about."""

    def subject(line: str) -> tuple[str, str]:
        path = re.search(r"tooldef(::[a-z_]+)*(::\w+)?", line.rpartition(" for ")[2])
        return (path[0] if path else "", line)

    return "".join(f"{line}\n" for line in sorted(api, key=subject))


def main() -> None:
    current = current_api(Path(sys.argv[1]))
    snapshot = HERE / "current.txt"
    if sys.argv[2:] == ["--update"]:
        snapshot.write_text(text(current))
    old = snapshot.read_text().splitlines()
    if diff := list(difflib.unified_diff(old, text(current).splitlines(), lineterm="")):
        sys.exit("\n".join([*diff, "Run `.ci/public-api --update` if this is meant."]))


if __name__ == "__main__":
    main()
