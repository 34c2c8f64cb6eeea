package program

import (
	"sync"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// inspectors holds the functions that a row of the table can name.
var inspectors = sync.OnceValue(func() map[string]func(*Facts) {
	return map[string]func(*Facts){
		// What the operands are.
		"none": func(*Facts) {}, "mentions": each(Mentions), "lists": each(Lists), "reads": each(Reads),
		"writes": each(Writes), "removes": each(Removes), "copies": toLast(Reads), "moves": toLast(Removes),
		"in-out": inOut, "sets": setsOperands, "lines": eachLine, "targets": targets,
		"grep":  afterText(Reads, "--regexp", "--file", "--files"),
		"ag":    afterText(Reads),
		"chmod": afterText(Writes, "--reference", "-x", "-w", "-r"),

		// Where the command that it starts stands.
		"wraps": wraps(0), "wraps-second": wraps(1), "run-verb": subRuns,
		"runs":        func(f *Facts) { f.startFrom(0) },
		"runs-second": func(f *Facts) { f.startFrom(1) },
		"or-shell":    func(f *Facts) { f.Stdin = len(f.Commands)+len(f.Scripts) == 0 },
		"same-shell":  func(f *Facts) { f.Builtin = true },

		// Builtins and shells.
		"alias": alias, "cd": changeDir, "command": command, "declare": declare, "enable": enable, "getopts": getopts,
		"jobs": jobs, "kill": kill, "set": set, "shell": shell, "source": source, "trap": trap, "unset": unset,
		"eval":        func(f *Facts) { f.script(argv.Join(skip(f.Args.Words, "--"))) },
		"history":     func(f *Facts) { f.MayWrite = f.Args.Has("-a", "-w") },
		"test":        func(f *Facts) { f.MayWrite = f.Args.Has("-w") },
		"fc":          opaque("it runs a command from the history"),
		"hash":        opaque("it makes a name run another program", "-p"),
		"compgen":     opaque("it runs or expands its argument", "-C", "-F", "-W"),
		"other-shell": opaque("it is a shell with another syntax"),

		// Wrappers and runners.
		"env": env, "flock": flock, "parallel": parallel, "run-as": runAs, "su": su, "sudo": sudo, "watch": watch,
		"xargs": xargs, "cargo": cargo, "coverage": coverage, "dotenv": dotenv, "entr": entr, "go": goRun, "mise": mise,
		"nodemon": nodemon, "npm": npm, "npx": npx, "python": python, "watchexec": watchexec, "yarn": yarn,
		"direnv": verbAndOperand("exec"), "rustup": verbAndOperand("run"),
		"cross-env": func(f *Facts) { f.startAs(Likely, f.assignments(f.Args.Rest(0))) },
		"uvx":       func(f *Facts) { f.startTool(f.Args.Rest(0)) },

		// Tools for files and for the system.
		"awk": awk, "cat": cat, "cp": cp, "dd": dd, "fd": fd, "find": find, "git": git, "jq": jq, "ln": ln, "sed": sed,
		"rsync": unpacksToLast, "tar": tar, "tee": tee, "unpacks": unpacks, "docker": docker, "sysctl": sysctl,

		// Network clients.
		"curl": client{class: Read, hosts: allOperands, hostOption: "--url", detours: `--proxy --preproxy --socks4
			--socks5 --socks5-hostname --connect-to --resolve --unix-socket --abstract-unix-socket --config`}.inspect,
		"wget":     client{class: Read, hosts: allOperands, detours: "--input-file --execute --config"}.inspect,
		"nc":       client{class: Read, hosts: 1, detours: "--proxy --unixsock"}.inspect,
		"telnet":   client{class: Read, hosts: 1}.inspect,
		"ping":     client{class: Read, hosts: allOperands}.inspect,
		"database": client{class: Run, hostOption: "--host"}.inspect,
		"httpie":   httpie,
	}
})

// opaque says why what a command starts cannot be followed: always, or if it has one of the options.
func opaque(why string, options ...string) func(*Facts) {
	return func(f *Facts) {
		if options == nil || f.Args.Has(options...) {
			f.Opaque = why
		}
	}
}
