version: 1
shell:
  wait: 25s
