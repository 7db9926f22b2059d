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
        go: ['1.26', '1.27']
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
      - run: go -C examples/webdav test ./...

  everything:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    container:
      image: golang:1.26-bookworm
      options: --privileged --tmpfs /dev/shm:exec,size=8g # The test environments mount file systems and start kernels.
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # .ci/apidiff and .ci/compat need the last release.
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
