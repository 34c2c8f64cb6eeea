# server: hagent through commit 761eec6
# cve: CVE-2026-117573
# runtime: python
# programs: hagent-mcp-server.py hagent_server.sh
# tools: hagent.* hagent_*
version: 1
guard:
  mode: deny
  shells: [platform, posix] # it is written for Linux, and may be started through WSL
  tools:
    # Later commits write hagent_arduino for hagent.arduino, and splice as before.
    "hagent[._]arduino":
      quoted_args: {args: words, "*": unquoted}
    "hagent[._]esp32":
      quoted_args: {args: words, "*": unquoted}
