# server: mcp-ffmpeg through 1.0.5
# cve: CVE-2026-117568
# runtime: node
# programs: mcp-ffmpeg mcp-ffmpeg.js
# tools: get-ffmpeg-version resize-video extract-audio get-video-info
version: 1
guard:
  mode: deny
  # The server tidies paths, so a\/ becomes a\, escapes its quote and bares outputDir.
  tools:
    resize-video:
      quoted_args: {videoPath: double, outputDir: double, resolutions: unquoted}
      no_option_args: [videoPath, outputDir]
      extra_metachars: ['\/']
    extract-audio:
      quoted_args: {videoPath: double, outputDir: double, format: unquoted}
      no_option_args: [videoPath, outputDir]
      extra_metachars: ['\/']
    get-video-info:
      quoted_args: {videoPath: double}
      no_option_args: [videoPath]
