# `make dist` runs this. checksums.txt lists the archives and the bare binaries, and is what `apx plugin pin --from` reads.
version: 2
project_name: apx

builds:
  - &build
    id: apx
    binary: apx
    main: ./cmd/apx
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [grpcnotrace]
    ldflags: ["-s -w -X github.com/apx-runtimes/apx/internal/version.Version={{ .Version }} -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - { <<: *build, id: apx-pool, binary: apx-pool, main: ./cmd/apx-pool }
  - { <<: *build, id: apx-forge, binary: apx-forge, main: ./cmd/apx-forge }
  - { <<: *build, id: echo, binary: apx-runtime-echo, main: ./sdk/example/apx-runtime-echo }
  - { <<: *build, id: claude-code, binary: apx-runtime-claude-code, main: ./plugins/claude-code/cmd/apx-runtime-claude-code }
  - { <<: *build, id: codex, binary: apx-runtime-codex, main: ./plugins/codex/cmd/apx-runtime-codex }
  - { <<: *build, id: opencode, binary: apx-runtime-opencode, main: ./plugins/opencode/cmd/apx-runtime-opencode }
  - { <<: *build, id: aider, binary: apx-runtime-aider, main: ./plugins/aider/cmd/apx-runtime-aider }
  - { <<: *build, id: cursor-agent, binary: apx-runtime-cursor-agent, main: ./plugins/cursor-agent/cmd/apx-runtime-cursor-agent }
  - { <<: *build, id: gemini-cli, binary: apx-runtime-gemini-cli, main: ./plugins/gemini-cli/cmd/apx-runtime-gemini-cli }
  - { <<: *build, id: qwen-code, binary: apx-runtime-qwen-code, main: ./plugins/qwen-code/cmd/apx-runtime-qwen-code }
  - { <<: *build, id: acp, binary: apx-runtime-acp, main: ./plugins/acp/cmd/apx-runtime-acp }

archives:
  - id: bundle
    name_template: "apx_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [README.md, CHANGELOG.md, docs, "plugins/*/README.md", sdk/README.md, examples/demo]
  - id: binaries
    formats: [binary]
    name_template: &single "{{ .Binary }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
  - { id: claude-code, ids: [claude-code], name_template: *single, files: [none*] }
  - { id: codex, ids: [codex], name_template: *single, files: [none*] }
  - { id: opencode, ids: [opencode], name_template: *single, files: [none*] }
  - { id: aider, ids: [aider], name_template: *single, files: [none*] }
  - { id: cursor-agent, ids: [cursor-agent], name_template: *single, files: [none*] }
  - { id: gemini-cli, ids: [gemini-cli], name_template: *single, files: [none*] }
  - { id: qwen-code, ids: [qwen-code], name_template: *single, files: [none*] }
  - { id: acp, ids: [acp], name_template: *single, files: [none*] }

checksum:
  name_template: checksums.txt

# `make dist` skips this unless it is given SIGNING_KEY.
signs:
  - artifacts: checksum
    cmd: minisign
    signature: "${artifact}.minisig"
    args: [-S, -s, "{{ .Env.SIGNING_KEY }}", -m, "${artifact}", -x, "${signature}"]
    stdin: "{{ envOrDefault \"SIGNING_PASSWORD\" \"\" }}\n"

snapshot:
  version_template: "{{ .Env.VERSION }}"
