# My settings.
GOOSE_PROVIDER: zoë
extensions:
  developer:
    bundled: true
    enabled: true
    type: builtin
  notes:
    args:
    # the package
    - -y # never ask
    - '@team/notes'
    - 8080
    cmd: npx # from nvm
    description: >
      Notes, in
      two lines.
    enabled: true
    envs:
      TOKEN: s3cret
    type: stdio
  flow:
    cmd: "/opt/My Tools/server"
    args: [--root, "/a b"] # two
    enabled: false
  empty:
    cmd: ${HOME}/bin/server
    args:
      - x
  none:
    cmd: 'it''s'
    args: []
  bare:
    cmd: server # no args
  braces: {description: "日本語", cmd: a, args: [b], envs: {KEY: s3cret}}
  hosted:
    type: streamable_http
    uri: https://example.test/mcp
  last:
    config:
      cmd: z
      args:
        - "y"
