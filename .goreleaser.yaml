# goreleaser release --snapshot --clean builds the archives into dist/.
version: 2
project_name: sinkguard

builds:
  - main: ./cmd/sinkguard
    env: [CGO_ENABLED=0]
    # The version comes from the tag, which the go command stamps into the binary.
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]

archives:
  - files: [LICENSE, README.md, CHANGELOG.md, SECURITY.md, docs/*]
    format_overrides:
      - {goos: windows, formats: [zip]}

checksum:
  name_template: checksums.txt
