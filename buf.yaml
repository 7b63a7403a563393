version: v2
modules:
  - path: sdk/proto
breaking:
  use: [FILE]
