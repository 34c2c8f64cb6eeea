# server: sf-mcp through 1.3.2
# cve: CVE-2026-117561
# runtime: node
# programs: sf-mcp sfmcp
# tools: sf_*
version: 1
guard:
  mode: deny
  tools:
    # The server makes a tool of each Salesforce CLI command, and a flag of each argument.
    "sf_*":
      quoted_args: {"*": flag_value}
    # The help resources put parts of the URI into the command line as they are.
    resources/read:
      quoted_args: {uri: words}
