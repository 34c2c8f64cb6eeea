# Every key of version 1. Users have files like this one, so each later release must
# load it with the same meaning. Add a line for a new key, and change no other.
version: 1
state_dir: ~/sinkguard-state
audit: {max_size: 128MiB}

guard:
  mode: deny
  screen_all_str_args: true
  shell_args: [host]
  free_text_args: [note]
  installer_args: [release]
  installer_tags: [next]
  extra_metachars: [">"]
  dispatch_args: {reducer: [min, max], method: []}
  quoted_args:
    id: unquoted
    flags: words
    title: double
    pattern: single
    label: unquoted_or_empty
    summary: double_escaped
    colour: flag_value
    fields: nested
  quoted_keys: {fields: unquoted}
  scalar_args: [title]
  no_option_args: [ref]
  command_args: [line]
  commands:
    allow: [uptime]
    ask: [systemctl restart]
    deny: [{rule: reboot, message: Restart one service instead.}]
    default: ask
  presets: [functype]
  tools:
    "draft_*": {mode: warn, shell_args: [note]}

shell:
  root: ~/project
  profile: readonly
  allow: [make lint]
  ask: [git tag]
  deny: [git clean -f, {rule: cargo publish, message: Releases go through CI.}]
  default: deny
  writes: ask
  sandbox: required
  network: true
  sockets: [/run/postgresql/.s.PGSQL.5432]
  read: [~/datasets]
  write: [../build]
  protect: [migrations]
  hide: ["*.key"]
  env: ["PG*"]
  timeout: 90s
  max_output: 64KiB
  max_memory: 2GiB
  oversize: 4MiB
  mirror_dir: ~/mirror
  mirror_size: 1GiB
  journal:
    enabled: false
    exclude: [tmp]
    include: [dist]
    max_file_size: 8MiB
    max_files: 5000
    max_size: 256MiB
    max_age: 7d

proxy:
  tools: {allow: ["get_*", exec], deny: [get_token]}
  shell_replaces: [exec]

servers:
  wiki:
    guard: {free_text_args: [host]}
    proxy:
      tools: {allow: ["page_*"], deny: [page_delete]}
      shell_replaces: [page_script]
