package program

import (
	"slices"

	"github.com/sinkguard/sinkguard/internal/rules/argv"
)

// textTools read files and print.
var textTools = []entry{
	{names: "cat", class: Read, inspect: cat},
	{names: `tac rev more zcat bzcat xzcat zstdcat cmp comm sum cksum b2sum sha3sum md5 md5sum shasum sha1sum sha224sum
		sha256sum sha384sum sha512sum base32 basenc strings od hexdump hd tsort fmt fold expand unexpand pr col
		colrm colordiff diff3 look readelf objdump nm size c++filt zipinfo tokei zless zdiff zcmp wdiff interdiff
		lsdiff`, class: Read, inspect: each(Reads)},
	{names: `basename dirname seq yes sleep expr factor numfmt tr cal uname whoami id groups logname tty nproc
		printenv which whereis whatis manpath locale getconf getent uptime free ps pgrep pidof pstree lsof lscpu
		lsb_release sw_vers tput clear top who w users apropos uuidgen bc realpath readlink df sync getopt ss
		netstat vmstat findmnt mountpoint lsblk`, class: Read, inspect: noPaths},
	{names: "date", class: Read, options: "-d,--date= -f,--file=< -r,--reference=< -I,--iso-8601? -s,--set=",
		inspect: noPaths,
		cases:   map[Class]string{Admin: "--set=*"}},
	{names: "man", class: Read, options: "-P,--pager=! -H,--html?!"},
	{names: "pv", class: Read, options: "-L,--rate-limit= -s,--size= -o,--output=> -P,--pidfile=>",
		inspect: each(Reads)},
	{names: "base64", class: Read, options: "-w,--wrap= -o,--output=>", inspect: each(Reads)},
	{names: "sdiff", class: Read, options: "-w,--width= -o,--output=>", inspect: each(Reads)},
	{names: "getfacl lsattr namei", class: Read, inspect: each(Lists)},
	{names: "hostname", class: Read, inspect: noPaths},
	{names: "ls dir vdir", class: Read, inspect: each(Lists),
		options: "-a,--all -A,--almost-all -R,--recursive -r,--reverse -I,--ignore= --hide= -w,--width= -T,--tabsize="},
	{names: "head tail", class: Read, options: "-n,--lines= -c,--bytes= -f,--follow -q,--quiet", inspect: each(Reads)},
	{names: "wc", class: Read, options: "-l,--lines -w,--words -c,--bytes -m,--chars --files0-from=<",
		inspect: each(Reads)},
	{names: "nl", class: Read, options: "-b= -d= -f= -h= -i= -l= -n= -s,--number-separator= -v= -w=",
		inspect: each(Reads)},
	{names: "cut", class: Read, options: "-b,--bytes= -c,--characters= -d,--delimiter= -f,--fields= " +
		"--output-delimiter=", inspect: each(Reads)},
	{names: "paste", class: Read, options: "-d,--delimiters=", inspect: each(Reads)},
	{names: "join", class: Read, options: "-t= -e= -o= -a= -v= -j= -1= -2=", inspect: each(Reads)},
	{names: "column", class: Read, options: "-s,--separator= -o,--output-separator= -c=", inspect: each(Reads)},
	{names: "stat", class: Read, options: "-c,--format= --printf=", inspect: each(Lists)},
	{names: "du", class: Read, options: "-d,--max-depth= --exclude= -X,--exclude-from=< --files0-from=<",
		inspect: each(Lists)},
	{names: "file", class: Read, options: "-f,--files-from=< -m,--magic-file=< -C,--compile", inspect: each(Lists),
		cases: map[Class]string{Write: "--compile"}},
	{names: "less", class: Read, options: "-o,-O,--log-file=> -p,--pattern=", inspect: each(Reads)},
	{names: "diff", class: Read, inspect: each(Reads),
		options: "-x,--exclude= -I,--ignore-matching-lines= -L,--label= -X,--exclude-from=< --from-file=< --to-file=<"},
	{names: "tree", class: Read, options: "-L= -I= -P= -H= -o=>", inspect: each(Lists),
		cases: map[Class]string{Write: "-R"}},
	{names: "iconv", class: Read, options: "-f,--from-code= -t,--to-code= -o,--output=>", inspect: each(Reads)},
	{names: "shuf", class: Read, options: "-n,--head-count= -i,--input-range= -o,--output=> --random-source=<"},
	{names: "uniq", class: Read, options: "-c,--count -f,--skip-fields= -s,--skip-chars= -w,--check-chars=",
		inspect: inOut},
	{names: "xxd", class: Read, style: singleDash, options: "-c,-cols= -g= -l,-len= -n= -o= -s,-seek=", inspect: inOut},
	{names: "sort", class: Read, style: complete, inspect: each(Reads),
		options: `-k,--key= -t,--field-separator= -S,--buffer-size= -o,--output=> -T,--temporary-directory=>
			--parallel= --compress-program=^ --files0-from=< --random-source=< -r,--reverse -u,--unique
			-n,--numeric-sort --check?`},
	{names: "grep egrep fgrep zgrep bzgrep xzgrep zipgrep", class: Read,
		inspect: afterText(Reads, "--regexp", "--file"),
		options: `-e,--regexp= -f,--file=< -A,--after-context= -B,--before-context= -C,--context= -m,--max-count=
			-d= -D= --include= --exclude= --exclude-dir= --exclude-from=< -r,--recursive -i,--ignore-case
			-v,--invert-match -n,--line-number -l,--files-with-matches -E,--extended-regexp -F,--fixed-strings
			-c,--count`},
	{names: "rg", class: Read, style: complete, inspect: afterText(Reads, "--regexp", "--file", "--files"),
		options: `-e,--regexp= -f,--file=< -A,--after-context= -B,--before-context= -C,--context= -m,--max-count=
			-g,--glob= --iglob= -t,--type= -T,--type-not= --type-add= -r,--replace= -j,--threads= -M,--max-columns=
			-d,--max-depth= -E,--encoding= --color= --colors= --sort= --sortr= --ignore --ignore-file=< --files
			--pre=^ --pre-glob= --max-filesize= --engine= --context-separator= --field-match-separator=
			--path-separator= --type-clear= --hostname-bin=^ -i,--ignore-case -n,--line-number
			-l,--files-with-matches -c,--count`},
	{names: "ag ack", class: Read, options: "--pager=!", inspect: afterText(Reads)},
	{names: "jq gojq", class: Read, style: complete, inspect: jq,
		options: "-f,--from-file --arg=2 --argjson=2 --slurpfile=2 --rawfile=2 --indent= -L=< -r,--raw-output " +
			"--args --jsonargs"},
	{names: "yq", class: Read, options: "-i,--in-place,--inplace -s,--split-exp",
		cases: map[Class]string{Write: "-i, -s"}},
	{names: "sed gsed", class: Read, style: complete, inspect: sed, cases: map[Class]string{Write: "--in-place"},
		unsafe: "--file --in-place",
		options: "-e,--expression= -f,--file=< -i,-I,--in-place? -l,--line-length= -n,--silent,--quiet " +
			"-E,-r,--regexp-extended -s,--separate"},
	{names: "awk gawk mawk nawk", class: Read, style: prefix, inspect: awk, unsafe: "--file --exec --load",
		options: `-F,--field-separator= -v,--assign= -e,--source= -f,--file=< -E,--exec=< -i,--include= -l,--load= -W=
			-o,--pretty-print? -p,--profile? -d,--dump-variables? -D,--debug?`},
	{names: "find gfind", class: Read, style: singleDash, inspect: find},
	{names: "fd fdfind", class: Read, style: complete, inspect: fd,
		options: `-e,--extension= -t,--type= -d,--max-depth= --min-depth= -E,--exclude= -S,--size= -c,--color=
			-j,--threads= --changed-within,--newer= --changed-before,--older= --max-results= --exact-depth=
			--format= --and= -o,--owner= -C,--base-directory=/ --search-path=< --ignore --ignore-file=< -x,--exec?
			-X,--exec-batch? -H,--hidden`},
}

// fileTools change files.
var fileTools = []entry{
	{names: "tee", class: Write, options: "-a,--append", style: complete, inspect: tee},
	{names: "rm", class: Write, options: "-r,-R,--recursive -f,--force -d,--dir -v,--verbose", style: complete,
		inspect: each(Removes)},
	{names: "rmdir unlink trash rimraf", class: Write, inspect: each(Removes)},
	{names: "shred", class: Write, inspect: func(f *Facts) {
		f.use(Writes, f.Args.Operands) // it follows a link
		f.use(Removes, f.Args.Operands)
	}},
	{names: "mv", class: Write, options: "-f,--force -t,--target-directory=> -S,--suffix=", style: complete,
		inspect: toLast(Removes)},
	{names: "cp", class: Write, style: complete, inspect: toLast(Reads),
		options: "-r,-R,--recursive -f,--force -a,--archive -t,--target-directory=> -S,--suffix="},
	{names: "ln link", class: Write, options: "-s,--symbolic -f,--force -t,--target-directory=>", style: complete,
		inspect: toLast(Reads)},
	{names: "install", class: Write, style: complete, inspect: toLast(Reads),
		options: "-m,--mode= -o,--owner= -g,--group= -t,--target-directory=> --strip --strip-program=^"},
	{names: "mkdir mkfifo", class: Write, options: "-p,--parents -m,--mode=", inspect: each(Writes)},
	{names: "touch", class: Write, options: "-d,--date= -t= -r,--reference=<", inspect: each(Writes)},
	{names: "truncate fallocate", class: Write, options: "-s,--size= -l,--length= -r,--reference=<",
		inspect: each(Writes)},
	{names: "chmod chown chgrp", class: Write, options: "-R,--recursive --reference=<",
		inspect: afterText(Writes, "--reference", "-x", "-w", "-r")},
	{names: "mktemp", class: Write, options: "-p=> --tmpdir?>", inspect: each(Writes)},
	{names: "dos2unix unix2dos sponge", class: Write, inspect: each(Writes)},
	{names: "dd", class: Write, inspect: dd},
	{names: "split csplit", class: Write, options: "--filter=! -l,--lines= -b,--bytes= -n,--number= -a=",
		inspect: inOut},
	{names: "patch", class: Write, options: "-p,--strip= -i,--input=< -o,--output=> -d,--directory=/ " +
		"-r,--reject-file=>", inspect: each(Writes)},
	{names: "gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4 lzma unlzma pigz brotli compress uncompress",
		class:   Write,
		options: "-c,--to-stdout,--stdout -l,--list -t,--test -o=> -S,--suffix=",
		cases:   map[Class]string{Read: "--stdout, --list, --test"}},
	{names: "zip", class: Write, options: "--unzip-command=!", unsafe: "-TT* -O* --out"},
	{names: "unzip", class: Write, options: "-d=> -P=", cases: map[Class]string{Read: "-l, -p, -t, -v, -Z"}},
	{names: "7z 7za", class: Write, unsafe: "-o*"},
	{names: "ar cpio unrar", class: Write},
	{names: "tar gtar bsdtar", class: Write, options: tarOptions, inspect: tar,
		cases: map[Class]string{Read: "--list, tf, t[vzjJ]f, t[vzjJ][vzjJ]f", Write: "--create, --extract, -r, -u"}},
	{names: "rsync", class: Write, options: "-e,--rsh=! --exclude= --include=", inspect: toLast(Reads),
		unsafe: "--rsync-p* --log-file --write-batch --only-write-batch",
		cases:  map[Class]string{Network: "*:*, * *:*, * * *:*"}},
}

func cat(f *Facts) {
	files := f.Args.Operands
	f.Copies = len(files) == 0 || slices.ContainsFunc(files,
		func(o argv.Operand) bool { return o.Is("-") || o.Is("/dev/stdin") })
	f.use(Reads, files)
}

func tee(f *Facts) {
	f.Copies = true
	f.use(Saves, f.Args.Operands)
}

func jq(f *Facts) {
	for _, o := range f.Args.Options {
		if o.Name == "--slurpfile" || o.Name == "--rawfile" {
			f.path(f.Args.Words[o.End-1], Reads)
		}
	}
	if f.Args.Has("--args", "--jsonargs") {
		afterText(Mentions, "--from-file")(f)
	} else {
		afterText(Reads, "--from-file")(f)
	}
}

func dd(f *Facts) {
	for _, o := range f.Args.Operands {
		switch a, _ := assignment(o.Word); a.Name.Text {
		case "if":
			f.path(a.Value, Reads)
		case "of":
			f.path(a.Value, Writes)
		}
	}
}
