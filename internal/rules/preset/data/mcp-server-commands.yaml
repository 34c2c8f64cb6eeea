# server: mcp-server-commands, as of 0.5.0 and its later run_process
# runtime: node
# programs: mcp-server-commands
# tools: run_command run_process
version: 1
guard:
  mode: deny
  tools:
    "run_*":
      command_args: [command, command_line, argv]
      commands: {profile: open}
      unwatched_args: [stdin, stdin_text]
    # Its prompt runs a command line too, and shows the output.
    prompts/get:
      command_args: [command, command_line]
      commands: {profile: open}
