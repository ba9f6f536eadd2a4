name: CI

on:
  push:
    branches: [main]
  pull_request:
  # On a tag, release.yaml runs this first.
  workflow_call:

permissions:
  contents: read

jobs:
  make:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      RACE: "1"
    strategy:
      fail-fast: false
      matrix:
        target: [lint, verify, test, test-config, e2e-extended, e2e-confined, e2e-upgrade, e2e-neighbours, tutorial, e2e-node, e2e-dockerfile, dist]
    steps:
      - uses: actions/checkout@v4
        with:
          # The version comes from git describe, and e2e-upgrade builds the releases from history.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          # This is the newest patch of the minor version in go.mod. Given that file, the action would install
          # exactly the patch that it names, which lacks the security fixes since.
          # The pinned golangci-lint cannot read the standard library of a newer minor version.
          go-version: "1.26"
          check-latest: true
      # The targets install their programs with it. These two must work without.
      - if: matrix.target != 'test' && matrix.target != 'tutorial'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - if: matrix.target != 'e2e-node' && matrix.target != 'e2e-dockerfile'
        run: make ${{ matrix.target }}
      - if: matrix.target == 'e2e-node' || matrix.target == 'e2e-dockerfile'
        run: sudo env "PATH=$PATH" make ${{ matrix.target }}
      - if: matrix.target == 'dist'
        uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist/
