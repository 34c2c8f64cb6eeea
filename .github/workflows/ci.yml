name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ubuntu:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - name: Allow user namespaces, so that both Linux tiers are tested
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: pipx install uv
      - run: bash .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: brew install dash-shell fd ripgrep uv
      - name: The Seatbelt tier passes its start-up check
        run: |
          go run ./cmd/sinkguard doctor | tee "$RUNNER_TEMP/doctor"
          grep -Eq '^sandbox +seatbelt$' "$RUNNER_TEMP/doctor"
      - run: go test ./...
        if: ${{ !cancelled() }}
