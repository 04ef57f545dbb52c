"""Lists the public API of `tooldef`, and holds it to the released one.

cargo-semver-checks neither follows a re-export into another crate nor compares the types in a
signature, so this compares the lines of cargo-public-api instead. Every item is spelt by its path
in `tooldef`, so moving it between our crates changes nothing.

released.txt is frozen. Only a release replaces it, with a copy of current.txt.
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
INNER_CRATES = ["tooldef_runtime", "tooldef_schema"]
INNER_PATH = re.compile(rf"\b({'|'.join(INNER_CRATES)})(?:::[a-z_0-9]+)*::([A-Z]\w*)")
# A program cannot rely on a missing impl, or name these unstable traits.
NO_PROMISE = re.compile(r"^impl(<.*>)? (!|core::marker::(Freeze|UnsafeUnpin) )")
REQUIRED = "required "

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


def required_members(docs: Json, crate: str) -> Iterator[str]:
    """What an application must write to implement each trait. cargo-public-api does not say."""
    for path, item in items(docs, docs["root"], crate):
        target = docs["index"].get(str(item["inner"].get("use", item)["id"]), item)
        for member_id in target["inner"].get("trait", {}).get("items", []):
            member = docs["index"][str(member_id)]
            [(kind, inner)] = member["inner"].items()
            default = {"function": "has_body", "assoc_type": "type"}.get(kind, "value")
            if not inner[default]:
                yield f"{REQUIRED}{path}::{member['name']}"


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
        docs = json.loads(file.read_text())
        lines += required_members(docs, crate)
        if crate == "tooldef":
            for path, item in items(docs, docs["root"], crate):
                home, *_, name = source(docs, item)
                if home in INNER_CRATES:
                    exports[home, name] = path
    manifest = tomllib.loads((HERE / "../../tooldef/Cargo.toml").read_text())
    lines += [f"feature {name}" for name in manifest["features"]]
    return respell(lines, exports)


def breaks(released: set[str], current: set[str]) -> Iterator[str]:
    for line in sorted(released - current):
        # Giving a trait's method a default breaks nobody.
        if not line.startswith(REQUIRED):
            yield f"gone or changed: {line}"
    for line in sorted(current - released):
        if line.startswith(REQUIRED):
            trait = line.removeprefix(REQUIRED).rpartition("::")[0]
            if any(re.match(rf"pub trait {trait}\b", old) for old in released):
                yield f"needs a default: {line}"


def text(api: set[str]) -> str:
    """The lines, grouped by the item that each is about."""

    def subject(line: str) -> tuple[str, str]:
        path = re.search(r"tooldef(::[a-z_]+)*(::\w+)?", line.rpartition(" for ")[2])
        return (path[0] if path else "", line)

    return "".join(f"{line}\n" for line in sorted(api, key=subject))


def main() -> None:
    current = current_api(Path(sys.argv[1]))
    released = set((HERE / "released.txt").read_text().splitlines())
    if found := list(breaks(released, current)):
        sys.exit("\n".join(["This would break released programs:", *found]))

    snapshot = HERE / "current.txt"
    if sys.argv[2:] == ["--update"]:
        snapshot.write_text(text(current))
    old = snapshot.read_text().splitlines()
    if diff := list(difflib.unified_diff(old, text(current).splitlines(), lineterm="")):
        sys.exit("\n".join([*diff, "Run `.ci/public-api --update` if this is meant."]))


if __name__ == "__main__":
    main()
