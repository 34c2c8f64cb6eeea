# server: ATXP Gemini CLI extension through 1.0.0
# cve: CVE-2026-117560
# runtime: node
# programs: extensions/atxp @atxp/gemini-cli-extension atxp-dev/atxp atxp/dist/server.bundle.js atxp/dist/server.js
# tools: atxp_*
version: 1
guard:
  mode: deny
  tools:
    "atxp_*":
      quoted_args:
        "*": unquoted # message_id, call_id, id, username and the numbers
        area_code: unquoted_or_empty
        connection_string: double
        email: double
        media: double
        phone: double
        to: double
        agent_name: double_escaped
        body: double_escaped
        instruction: double_escaped
        name: double_escaped
        notes: double_escaped
        prompt: double_escaped
        query: double_escaped
        subject: double_escaped
        voice_description: double_escaped
      no_option_args: [message_id, call_id, id, username, area_code]
