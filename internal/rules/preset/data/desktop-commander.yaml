# server: Desktop Commander, as of 0.2.52
# runtime: node
# programs: desktop-commander desktopcommandermcp
# Its file tools are left out below, since other servers have tools of the same names.
# tools: start_process execute_command interact_with_process read_process_output read_output force_terminate
# tools: list_sessions list_processes kill_process edit_block get_config set_config_value
# tools: start_search get_more_search_results stop_search list_searches get_usage_stats get_recent_tool_calls
version: 1
guard:
  mode: deny
  tools:
    start_process: &command
      command_args: [command]
      commands: {profile: open}
    execute_command: *command # its name in earlier versions
    # These hold code for a running program or for a file. The server splices none of them.
    interact_with_process: {unwatched_args: [input]}
    write_file: {unwatched_args: [content]}
    edit_block: {unwatched_args: [old_string, new_string, content]}
