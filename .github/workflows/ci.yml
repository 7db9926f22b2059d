name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        go: [oldstable, stable]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version: ${{ matrix.go }}
      # -v prints each skip with its reason. On Windows the junction tests cannot skip.
      - run: go test -v ./...
      - run: go -C examples/agenttools test ./...

  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: golang:1.26-bookworm
      options: --privileged # to mount the file system that folds case
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # apidiff needs the last release
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
