version: "2"
linters:
  enable: [copyloopvar, errorlint, misspell, modernize, revive, unconvert, unparam, usestdlibvars]
  settings:
    misspell:
      ignore-rules: [automatico]
  exclusions:
    presets: [std-error-handling, comments]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
