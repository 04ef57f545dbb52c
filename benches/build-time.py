#!/usr/bin/env python3
"""Print the CPU time of building 100 tools with tooldef and with rmcp.

Each side is an application that registers and lists its tools, in a temporary folder and in
Cargo's development profile. tooldef has no default features there, and rmcp has its own. Versions
come from this workspace's lock file.
"""

import os
import resource
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
TOOLS = 100
EDITS = 5
COLD_TARGET = 1.1
REBUILD_TARGET = 0.6

MANIFEST = """\
[package]
name = "application"
edition = "2024"

[workspace]

[dependencies]
{dependency}
schemars = "1"
serde = {{ version = "1", features = ["derive"] }}
tokio = {{ version = "1", features = ["macros", "rt-multi-thread"] }}

# Cargo builds a path dependency incrementally, which it never does with one from a registry.
[profile.dev.package."*"]
incremental = false
"""

TOOLDEF_TOOL = """
/// Search shelf NUMBER.
#[tool(read_only)]
async fn search_NUMBER(
    /// Words to look for.
    query: String,
    /// How many to return.
    #[arg(range(min = 1, max = 100))]
    limit: u32,
    /// Whether to look in the archive too.
    archived: Option<bool>,
) -> String {
    BODY
}
"""

TOOLDEF_MAIN = """
use tooldef::{Dispatcher, Session, tool, tools};
TOOLS
#[tokio::main]
async fn main() {
    let dispatcher = Dispatcher::builder(tools![NAMES]).build().unwrap();
    println!("{}", dispatcher.definitions(&Session::new(())).len());
}
"""

RMCP_TYPE = """
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct SearchNUMBER {
    /// Words to look for.
    query: String,
    /// How many to return.
    #[schemars(range(min = 1, max = 100))]
    limit: u32,
    /// Whether to look in the archive too.
    archived: Option<bool>,
}
"""

RMCP_TOOL = """
/// Search shelf NUMBER.
#[tool]
async fn search_NUMBER(&self, Parameters(arguments): Parameters<SearchNUMBER>) -> String {
    let SearchNUMBER { query, limit, archived } = arguments;
    BODY
}
"""

RMCP_MAIN = """
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{tool, tool_router};
TYPES
struct Server;

#[tool_router]
impl Server {TOOLS}

#[tokio::main]
async fn main() {
    println!("{}", Server::tool_router().list_all().len());
}
"""


@dataclass(frozen=True)
class Application:
    """The same tools, declared with one library."""

    folder: Path
    dependency: str
    main: str
    tool: str
    argument_type: str = ""

    def create(self) -> None:
        (self.folder / "src").mkdir(parents=True)
        (self.folder / "Cargo.toml").write_text(
            MANIFEST.format(dependency=self.dependency)
        )
        shutil.copy(BENCHES / "Cargo.lock", self.folder)
        self.edit(0)
        self.cargo("fetch")

    def edit(self, version: int) -> None:
        """Write the source. Only the first tool's body depends on the version."""
        numbers = [str(number) for number in range(TOOLS)]
        body = 'format!("{query} {limit} {archived:?} NUMBER")'
        tools = "".join(
            self.tool.replace("BODY", body).replace("NUMBER", n) for n in numbers
        )
        tools = tools.replace("{query}", f"{version} {{query}}", 1)
        types = "".join(self.argument_type.replace("NUMBER", n) for n in numbers)
        source = self.main.replace("TOOLS", tools).replace("TYPES", types)
        source = source.replace("NAMES", ", ".join(f"search_{n}" for n in numbers))
        (self.folder / "src" / "main.rs").write_text(source)

    def cargo(self, *arguments: str) -> str:
        environment = os.environ | {"CARGO_TARGET_DIR": str(self.folder / "target")}
        command = ["cargo", "--quiet", *arguments]
        return subprocess.check_output(
            command, cwd=self.folder, env=environment, text=True
        )

    def build_seconds(self) -> float:
        before = children_seconds()
        self.cargo("build")
        return children_seconds() - before

    def rebuild_seconds(self, version: int) -> float:
        self.edit(version)
        return self.build_seconds()

    def crates(self) -> int:
        """Count the crates that are compiled, other than the application."""
        tree = self.cargo("tree", "--edges=normal,build", "--prefix=none")
        return len({tuple(line.split()[:2]) for line in tree.splitlines()}) - 1


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def row(what: str, own: float, peer: float, target: float) -> None:
    ratio = own / peer
    verdict = "" if ratio <= target else "  missed"
    print(
        f"{what:<28}{own:>9.2f}{peer:>9.2f}{ratio:>9.2f}{target:>9.2f}{verdict}",
        flush=True,
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # A copy, so that an edit to the checkout meanwhile does not count as a rebuild.
        skipped = shutil.ignore_patterns(".*", "benches", "fuzz", "target")
        shutil.copytree(BENCHES.parent, folder / "checkout", ignore=skipped)
        dependency = (
            'tooldef = { path = "../checkout/tooldef", default-features = false }'
        )
        own = Application(folder / "tooldef", dependency, TOOLDEF_MAIN, TOOLDEF_TOOL)
        peer = Application(
            folder / "rmcp", 'rmcp = "3"', RMCP_MAIN, RMCP_TOOL, RMCP_TYPE
        )
        own.create()
        peer.create()

        print(f"{'':<28}{'tooldef':>9}{'rmcp':>9}{'ratio':>9}{'target':>9}")
        print(f"{'crates':<28}{own.crates():>9}{peer.crates():>9}", flush=True)
        row("cold build, CPU s", own.build_seconds(), peer.build_seconds(), COLD_TARGET)
        pairs = [
            (own.rebuild_seconds(n), peer.rebuild_seconds(n))
            for n in range(1, EDITS + 1)
        ]
        own_median, peer_median = (statistics.median(side) for side in zip(*pairs))
        row("rebuild after an edit, CPU s", own_median, peer_median, REBUILD_TARGET)
        for application in (own, peer):
            if int(application.cargo("run")) != TOOLS:
                raise SystemExit(
                    f"{application.folder.name} did not register every tool"
                )


if __name__ == "__main__":
    main()
