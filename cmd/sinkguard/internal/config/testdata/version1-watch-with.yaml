version: 1
proxy: {watch_with: runtime}
servers:
  files:
    proxy: {watch_with: kernel}
