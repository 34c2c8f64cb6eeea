# server: DroidMind through 0.4.0
# cve: CVE-2026-117559
# runtime: python
# programs: droidmind droidmind.server
# tools: android-app android-device android-diag android-file android-log android-screenshot android-shell android-ui
version: 1
guard:
  mode: deny
  tools:
    android-app:
      quoted_args: {package: unquoted_or_empty, activity: unquoted_or_empty, extras: single}
      quoted_keys: {extras: unquoted}
      no_option_args: [package, activity]
    android-ui:
      quoted_args: {"*": unquoted_or_empty, text: single, extras: single}
      quoted_keys: {extras: unquoted}
      no_option_args: [package, activity]
    android-diag:
      quoted_args: {package_or_pid: unquoted_or_empty}
      no_option_args: [package_or_pid]
    android-file:
      # One action leaves path unquoted and the others put it in single quotes.
      # Literal words are safe in both places.
      quoted_args: {path: words, device_path: single}
    android-log:
      quoted_args: {"*": unquoted_or_empty}
      no_option_args: [package, buffer, format_type, filter_expr]
      # A filter is unquoted, but needs its star, as in "ActivityManager:I *:S".
      shell_args: [filter_expr]
      extra_metachars: ["<", ">", "$", "(", ")", "'", '"', '\', "{", "#", "\t", " -"]
    android-shell:
      command_args: [command]
      commands:
        default: deny
        allow:
          - dumpsys
          - getprop
          - logcat
          - ls
          - cat
          - ps
          - top
          - pm list
          - pm path
          - pm dump
          - settings get
          - settings list
          - grep
          - head
          - tail
          - find
          - df
          - du
          - stat
          - wc
          - am get-config
          - am get-current-user
          - am stack list
          - basename
          - cd
          - cmd package dump
          - cmd package list
          - cmd package path
          - cmd package resolve-activity
          - cmd wifi status
          - cut
          - date
          - device_config get
          - device_config list
          - dirname
          - dmesg
          - echo
          - egrep
          - fgrep
          - file
          - free
          - getenforce
          - id
          - ifconfig
          - ime list
          - ip addr
          - ip a
          - ip link
          - ip neigh
          - ip route
          - lsof
          - md5sum
          - mount
          - netstat
          - nproc
          - pgrep
          - pidof
          - printenv
          - pwd
          - readlink
          - realpath
          - service check
          - service list
          - sha1sum
          - sha256sum
          - sort
          - ss
          - test
          - tr
          - "true"
          - uname
          - uniq
          - uptime
          - vmstat
          - which
          - whoami
          - wm density
          - wm size
        # The forms in which the programs above change something.
        deny:
          - dumpsys * set
          - dumpsys * set-*
          - dumpsys * reset*
          - dumpsys * unplug
          - dumpsys * enable*
          - dumpsys * disable*
          - dumpsys * force*
          - dumpsys * unforce
          - dumpsys * step
          - dumpsys * write*
          - dumpsys * clear*
          - dumpsys * *whitelist ?*
          - dumpsys --reset
          - dumpsys --reset-all
          - dumpsys --clear
          - dumpsys --write
          - rule: logcat -c
            message: Read the log with logcat -d, and use -t to get only its newest lines.
          - logcat --clear
          - logcat -f
          - logcat --file
          - logcat -G
          - logcat --buffer-size
          - logcat -P
          - logcat --prune
          - dmesg -c
          - dmesg -C
          - dmesg -n
          - date -s
          - date [0-9@]*
          - find -delete
          - find -fprint
          - find -fprint0
          - find -fprintf
          - find -fls
          - ifconfig ?* ?*
          - ip * a*
          - ip * c*
          - ip * d*
          - ip * f*
          - ip * p*
          - ip * r*
          - ip * s
          - ip * se*
          - mount ?*
          - mount -a
          - sort -o
          - ss -K
          - ss -D
          - uniq ?* ?*
          - wm density ?*
          - wm size ?*
