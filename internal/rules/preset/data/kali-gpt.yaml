# server: Kali-GPT through commit a608c74
# cve: CVE-2026-117569
# runtime: python
# programs: kali-gpt kali_gpt kali_gpt.tools.mcp_server
# tools: nmap_scan masscan_scan gobuster_scan ffuf_scan nuclei_scan nikto_scan
# tools: wpscan_scan sqlmap_scan enum4linux_scan smbclient_list hydra_attack prowler_scan
# tools: trivy_scan subfinder_enum theharvester_scan whatweb_scan searchsploit_search
version: 1
guard:
  mode: deny
  shells: [platform, posix] # it is written for Linux, and may be started through WSL
  # The server checks no types, so an argument declared as an integer may hold text.
  tools:
    nmap_scan:
      quoted_args: {"*": unquoted, ports: unquoted_or_empty, scan_type: unquoted_or_empty}
      no_option_args: [target]
    masscan_scan:
      quoted_args: {"*": unquoted}
      no_option_args: [target, ports, rate]
    gobuster_scan:
      quoted_args: {"*": unquoted, extensions: unquoted_or_empty}
      no_option_args: [url, wordlist]
    ffuf_scan:
      quoted_args: {"*": unquoted, filter_code: unquoted_or_empty}
      no_option_args: [url, wordlist]
    nuclei_scan:
      quoted_args: {"*": unquoted, templates: unquoted_or_empty, severity: unquoted_or_empty}
      no_option_args: [target]
    nikto_scan:
      quoted_args: {"*": unquoted, tuning: unquoted_or_empty}
      no_option_args: [target]
    wpscan_scan:
      quoted_args: {"*": unquoted}
      no_option_args: [url, enumerate]
    sqlmap_scan:
      quoted_args: {"*": unquoted, url: double}
      scalar_args: [url] # Python may print a list with double quotes
      no_option_args: [url]
    enum4linux_scan:
      quoted_args: {"*": unquoted, options: words}
      no_option_args: [target]
    smbclient_list:
      quoted_args: {"*": unquoted, username: unquoted_or_empty, password: unquoted_or_empty}
      no_option_args: [target]
    hydra_attack:
      quoted_args: {"*": unquoted}
      no_option_args: [target, service, username, password_list]
    prowler_scan:
      quoted_args: {"*": unquoted, checks: words}
      no_option_args: [provider, checks]
    trivy_scan:
      quoted_args: {"*": unquoted}
      no_option_args: [target, scan_type]
    subfinder_enum:
      quoted_args: {"*": unquoted}
      no_option_args: [domain]
    theharvester_scan:
      quoted_args: {"*": unquoted}
      no_option_args: [domain, sources]
    whatweb_scan:
      quoted_args: {"*": unquoted}
      no_option_args: [target]
    searchsploit_search:
      quoted_args: {"*": unquoted, query: words}
      no_option_args: [query]
