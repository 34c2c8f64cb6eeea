# What tools/list says of each tool. The arguments are JSON Schema.

execute_command:
  # The executor adds its rules and limits.
  description: Run a bash command. The working directory, exported variables and functions persist between calls.
  required: [command]
  arguments:
    command: {type: string, description: The command or script to run.}
    cwd:
      type: string
      description: Where to run it, relative to the workspace. With this, a cd holds for this call alone.
    timeout_ms: {type: number, description: "How long it may run, in milliseconds."}
    description: {type: string, description: "What the command is for, in a few words."}
    run_in_background:
      type: boolean
      description: Return a job_id at once, for a server or other long job. Follow it with the job tool.
    tty: {type: boolean, description: "Run it as a job with a terminal, for a REPL or prompts."}
    access:
      type: object
      description: Asks the user for more than the sandbox gives, for this call.
      properties:
        hosts: {type: array, items: {type: string}, description: "As name, *.name or name:port."}
        ports: {type: array, items: {type: integer}, description: Of the user's own localhost.}
        read: {type: array, items: {type: string}, description: Paths.}
        write: {type: array, items: {type: string}, description: Paths.}
    confirm_oversize: &confirm_oversize
      type: boolean
      description: Set this after an OVERSIZE refusal, if so large a write is intended.

write_file:
  description: Write text to a file in the workspace, making any missing directories. The user can undo it.
  required: [path, content]
  arguments:
    path: &path {type: string, description: "Absolute, or relative to the shell's directory."}
    content: {type: string, description: "The text, exactly as it is to be written."}
    append: {type: boolean, description: "Add to the end of the file, instead of replacing it."}
    confirm_oversize: *confirm_oversize

edit_file:
  description: Replace exact text in a file, and get the diff. The user can undo it.
  required: [path, old_text, new_text]
  arguments:
    path: *path
    old_text: {type: string, description: "It must occur once, unless replace_all is set."}
    new_text: {type: string}
    replace_all: {type: boolean}

job:
  description: >-
    Follow running commands. output: what is new. wait: the same, once the job ends or prints pattern.
    input: send text, and with wait_ms or pattern get the reply. kill. list.
  required: [action]
  arguments:
    action: {type: string, enum: [output, wait, input, kill, list]}
    id: {type: string, description: The job_id.}
    wait_ms: {type: number, description: The longest to wait.}
    pattern: {type: string, description: A regular expression to wait for in the new output.}
    text: {type: string, description: 'The input. End a line with \n.'}
    eof: {type: boolean, description: End the input after text.}
