// Package cmdtest is a model of how cmd.exe and then a Windows program read a command line, for tests on any platform.
package cmdtest

import "strings"

// Expand replaces the variables that env sets, by upper-case name, as cmd.exe does on its command line.
// Of the modifiers it knows ":~,", which gives nothing; any other leaves the value whole.
func Expand(line string, env map[string]string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(line, "%")
		if out.WriteString(before); !found {
			return out.String()
		}
		reference, after, closed := strings.Cut(rest, "%")
		name, modifier, _ := strings.Cut(reference, ":")
		value, set := env[strings.ToUpper(name)]
		switch {
		case !closed || !set:
			value, after = "%", rest
		case modifier == "~,":
			value = ""
		}
		out.WriteString(value)
		line = after
	}
}

// Parse returns the text that cmd.exe hands to the line's program, and false if the line has an operator.
func Parse(line string) (text string, alone bool) {
	line, _, _ = strings.Cut(strings.ReplaceAll(line, "\r", ""), "\n")
	var out strings.Builder
	quoted := false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '^':
			if i++; i == len(line) {
				return out.String(), true
			}
		case strings.IndexByte("&|<>", c) >= 0:
			return out.String(), false
		}
		out.WriteByte(line[i])
	}
	return out.String(), true
}

// Split returns the arguments that Microsoft's C runtime makes of a command line.
func Split(line string) (args []string) {
	var arg []byte
	started, quoted, backslashes := false, false, 0
	for i := 0; i < len(line); i++ {
		c := line[i]
		switch {
		case c == '"':
			arg = arg[:len(arg)-(backslashes+1)/2]
			switch {
			case backslashes%2 == 1:
				arg = append(arg, c)
			case quoted && strings.HasPrefix(line[i+1:], `"`):
				arg, i = append(arg, c), i+1
			default:
				quoted = !quoted
			}
			started = true
		case !quoted && (c == ' ' || c == '\t'):
			if started {
				args, arg, started = append(args, string(arg)), nil, false
			}
		default:
			arg, started = append(arg, c), true
		}
		if backslashes++; c != '\\' {
			backslashes = 0
		}
	}
	if started {
		args = append(args, string(arg))
	}
	return args
}
