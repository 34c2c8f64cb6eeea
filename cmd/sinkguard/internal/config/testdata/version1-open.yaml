version: 1
guard:
  option_args: [extra_args]
  command_args: [command]
  commands: {profile: open}
  tools:
    convert: {option_args: [flags]}
