# server: hagent through commit 761eec6
# cve: CVE-2026-117573
# runtime: python
# programs: hagent-mcp-server.py hagent_server.sh
# tools: hagent.*
version: 1
guard:
  mode: deny
  tools:
    hagent.arduino:
      quoted_args: {args: words, "*": unquoted}
    hagent.esp32:
      quoted_args: {args: words, "*": unquoted}
