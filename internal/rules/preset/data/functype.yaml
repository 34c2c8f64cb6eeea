# server: functype-mcp-server before 1.4.4
# cve: CVE-2026-59176
# runtime: node
# programs: functype-mcp-server
# tools: search_docs get_type_api get_interfaces validate_code set_functype_version
version: 1
guard:
  mode: deny
  tools:
    # No shell is involved: the server installs functype@VERSION and imports it.
    set_functype_version:
      installer_args: [version]
      installer_tags: ["*"]
