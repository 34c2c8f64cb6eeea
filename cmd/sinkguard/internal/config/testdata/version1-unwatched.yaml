version: 1
guard:
  unwatched_args: [flags]
  tools:
    search: {unwatched_args: [filter]}
