name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The compile-fail snapshots and the API snapshot belong to this toolchain.
      - run: rustup toolchain install 1.95.0 --profile minimal --component clippy,rustfmt && rustup default 1.95.0
      - run: sudo apt-get update && sudo apt-get install -y libssl-dev pkg-config python3-venv
      - run: .ci/run
