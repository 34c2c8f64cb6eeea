# server: ai-sdlc plugin MCP server through 0.31.2
# cve: CVE-2026-117558
# runtime: node
# programs: @ai-sdlc/plugin-mcp-server ai-sdlc-plugin/mcp-server
# tools: check_issue check_pr_status get_governance_context get_review_policy list_detected_patterns
# tools: task_create task_edit task_complete next_task_id pipeline_step_*
version: 1
guard:
  mode: deny
  tools:
    check_issue:
      quoted_args: {repo: unquoted_or_empty, issueNumber: unquoted}
      no_option_args: [repo]
    check_pr_status:
      quoted_args: {repo: unquoted_or_empty, prNumber: unquoted}
      no_option_args: [repo]
