# server: esp-mcp through commit 28afddf
# cve: CVE-2026-117567
# runtime: python
# programs: esp-mcp
# tools: build_esp_project setup_project_esp_target create_esp_project flash_esp_project
# tools: list_esp_serial_ports run_esp_idf_install run_pytest
version: 1
guard:
  mode: deny
  shells: [platform, posix] # it starts bash, whatever the host has
  # Each command runs as bash -c '...'. Unquoted values cannot hold a ', so only
  # the double-quoted one needs a context for two shells.
  tools:
    "*_esp_*":
      quoted_args:
        "*": unquoted # project_path, project_name, target
        idf_path: unquoted_or_empty
        port: unquoted_or_empty
        sdkconfig_defaults: nested
      no_option_args: [project_path, project_name, target, idf_path, port]
    run_pytest:
      quoted_args:
        "*": unquoted
        idf_path: unquoted_or_empty
        test_path: unquoted_or_empty
        pytest_args: words
      no_option_args: [project_path, test_path, idf_path]
