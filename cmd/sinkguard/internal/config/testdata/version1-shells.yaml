# The shells that read a server's command lines.
version: 1
guard:
  shells: [posix, cmd]
