# server: DroidMind through 0.4.0
# cve: CVE-2026-117559
# runtime: python
# programs: droidmind droidmind.server
# tools: android-app android-device android-diag android-file android-log android-screenshot android-shell android-ui
version: 1
guard:
  mode: deny
  shells: [posix] # the device's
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
      quoted_args: {package_or_pid: unquoted_or_empty, serial: double} # serial is in a file name, for the host's shell
      no_option_args: [package_or_pid]
    android-file:
      quoted_args: {device_path: single}
    "android-file*": # the same tool: these tokens are not for device_path
      # list_directory gives path to ls unquoted, and the other actions put it in
      # single quotes. Unquoted, a bracket or a star can only fail or list more.
      shell_args: [path]
      extra_metachars: ["<", ">", "$", "'"]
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
          - appops get
          - awk
          - basename
          - cd
          - cmd appops get
          - cmd overlay list
          - cmd package dump
          - cmd package list
          - cmd package path
          - cmd package resolve-activity
          - cmd wifi status
          - cmp
          - command -v
          - cut
          - date
          - device_config get
          - device_config list
          - diff
          - dirname
          - dmesg
          - echo
          - egrep
          - env
          - fgrep
          - file
          - free
          - getenforce
          - groups
          - hexdump
          - hostname
          - id
          - ifconfig
          - ime list
          - ip -f inet addr
          - ip -f inet6 addr
          - ip a
          - ip addr
          - ip address
          - ip l
          - ip link
          - ip n
          - ip neigh
          - ip r
          - ip route
          - ip rule
          - lsmod
          - lsof
          - md5sum
          - mount
          - netstat
          - nproc
          - od
          - pgrep
          - pidof
          - pm get-*
          - pm has-feature
          - printenv
          - printf
          - pwd
          - readlink
          - realpath
          - sed
          - service check
          - service list
          - sha1sum
          - sha256sum
          - sleep
          - sm list-*
          - sort
          - ss
          - strings
          - test
          - tr
          - "true"
          - type
          - uname
          - uniq
          - uptime
          - vmstat
          - which
          - whoami
          - wm density
          - wm size
          - "'['"
        # The forms in which the programs above change something.
        deny:
          - dumpsys * set
          - dumpsys * set-*
          - dumpsys * reset*
          - dumpsys * unplug
          - dumpsys * enable
          - dumpsys * enable[!d]*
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
          - dmesg --clear
          - dmesg --read-clear
          - dmesg --console-*
          - date -s
          - date --set
          - date [0-9@]*
          - file -C
          - find -delete
          - find -fprint
          - find -fprint0
          - find -fprintf
          - find -fls
          - hostname ?*
          - hostname -F
          - ifconfig ?* ?*
          - ip [alnr]* a*
          - ip [alnr]* c*
          - ip [alnr]* d*
          - ip [alnr]* f*
          - ip [alnr]* p*
          - ip [alnr]* r*
          - ip l* s
          - ip [alnr]* se*
          - mount ?*
          - mount -a
          - mount --all
          - sed -i
          - sort -o
          - ss -K
          - ss --kill
          - ss -D
          - uniq ?* ?*
          - wm density ?*
          - wm size ?*
