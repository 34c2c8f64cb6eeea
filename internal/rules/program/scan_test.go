package program

import (
	"strings"
	"testing"
)

func TestUnsafeOptions(t *testing.T) {
	for line, want := range map[string]string{
		"git -C . log --oneline --output=f":            "--output",
		"git log --outp f":                             "--output",
		"git stash show --output=f":                    "--output",
		"git fetch --upload-pack=id origin":            "--upload-pack",
		"git clone -qu id a":                           "--upload-pack",
		"git clone -c core.sshCommand=id a":            "--config",
		"git clone --template=t a":                     "--template",
		"git -c core.pager=id log":                     "-c",
		"git -c include.path=f log":                    "-c",
		"git grep -Oid x":                              "--open-files-in-pager",
		"git rebase -x id main":                        "--exec",
		"timeout 5 git diff --output=f":                "--output",
		"tar cf a.tar --checkpoint-action=exec=id":     "--checkpoint-action",
		"tar -tf a.tar --to-command=id":                "--to-command",
		"find . -exec id ;":                            "-exec",
		"find . -fprint f":                             "-fprint",
		"find . -name x -delete":                       "-delete",
		"fd -x id":                                     "--exec",
		"rg --pre=id x":                                "--pre",
		"sed -n -i p f":                                "--in-place",
		"sed -f script f":                              "--file",
		"sort -rof":                                    "--output",
		"ssh -oProxyCommand=id host":                   "-o",
		"ssh -o ProxyCommand=id host":                  "-o",
		"curl -sO url":                                 "--remote-name",
		"curl -Kf":                                     "--config",
		"rsync --rsync-path=id a h:b":                  "--rsync-p",
		"nmap -oN f host":                              "-oN",
		"gcc -Wno-foo -o/tmp/f a.c":                    "-o",
		"node --eval=1":                                "--eval",
		"python3.12 -cpass":                            "-c",
		"git config -f ../x a.b c":                     "--file",
		"git config -f x --get a.b":                    "",
		"npm test --prefix=/x":                         "--prefix",
		"pnpm -C /x test":                              "--prefix",
		"psql --out=f db":                              "--ou",
		"npm install --script-shell=id":                "--script-shell",
		"unknown a --output=/tmp/f":                    "--output",
		"unknown -o/tmp/f a":                           "-o",
		"docker exec web curl -o /tmp/x localhost":     "",
		"docker save -o f.tar image":                   "-o",
		"unknown --exec=id --netrc-cmd id":             "--exec --netrc-cmd",
		"terraform plan -out=/tmp/f":                   "-out",
		"go test --coverprofile=f":                     "-coverprofile",
		"git checkout-index -a --prefix=/tmp/":         "--prefix",
		"nmap --oN f -oXg host":                        "-oN -oX",
		"nmap -script a.nse host":                      "-script",
		"ssh -p 22 host -oProxyCommand=id":             "-o",
		"ssh -l user -v host -F f ls":                  "-F",
		"curl --remote-name-all /dev/null url":         "--remote-name",
		"gcc -ofile - /dev/null":                       "-o",
		"yt-dlp --downloader=/tmp/f url":               "--downloader",
		"curl -so /dev/null -D - url":                  "",
		"wget -qO- url":                                "",
		"pandoc -o - --pdf-engine=xelatex a.md":        "",
		"nmap -sV -oX - --script vuln host":            "",
		"ssh -v host grep -E -F x f":                   "",
		"python3 -m pytest -c setup.cfg":               "-m",
		"unzip -o a.zip":                               "",
		"ls -o /tmp":                                   "",
		"git log --oneline -n 5 --stat -p -- a":        "",
		"git log -- --output=f":                        "",
		"git commit -m --output=f":                     "",
		"git notes add -m --output=f":                  "",
		"git -c color.ui=never branch -D x":            "",
		"git diff --output-indicator-new=+":            "",
		"grep -o -e --output=a.txt f":                  "",
		"find . -name -exec -type f":                   "",
		"sed -n -E -e p f":                             "",
		"chmod -x f":                                   "",
		"head -n -5 f":                                 "",
		"ssh -o BatchMode=yes -p 22 host":              "",
		"aws rds create --engine mysql --output json":  "",
		"kubectl get pods -o jsonpath={.items/a.b}":    "",
		"unknown --title --output=a.txt":               "",
		"ffprobe -v error -of json a.mp4":              "",
		"node --trace-warnings app.js -p 3000":         "",
		"ruby -w app.rb -e production":                 "",
		"env -i timeout -k 1 5 ls -l":                  "",
		"npm install --save-dev --no-audit typescript": "",
	} {
		var got []string
		for _, r := range Scan(strings.Fields(line)) {
			for _, o := range r.Options {
				got = append(got, o.Name)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestPackages(t *testing.T) {
	for line, want := range map[string]string{
		"npm i -D a@1 @s/b@file:x":              "1 file:x",
		"node /lib/npm-cli.js install a@1":      "1",
		"pnpm --dir d add a@npm:b":              "npm:b",
		"yarn workspace w add a@^1":             "^1",
		"npx -y a@next user@host:dir":           "next",
		"npm view a@github:x/y":                 "github:x/y",
		"npm cache add a@./x":                   "./x",
		"yarn deploy user@host:dir":             "",
		"npx --package=a@2 b":                   "2",
		"python3 -m pip install a[x]>=1,<2":     "1,<2",
		"uv run --with a==1 tool b==c/d":        "1",
		"uvx --from a@git+https://h/r b":        "git+https://h/r",
		"uv run -w a@./x tool":                  "./x",
		"corepack pnpm add a@file:x":            "file:x",
		"pip3 install ./a.whl git+ssh://g@h/r":  "",
		"npm run deploy -- user@host:dir":       "",
		"npm config set registry=https://host/": "",
		"scp a user@host:dir":                   "",
	} {
		var got []string
		for _, r := range Scan(strings.Fields(line)) {
			for _, p := range r.Packages {
				got = append(got, r.Args[p.Index][p.Version:])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestScriptIndex(t *testing.T) {
	for line, want := range map[string]int{
		"-c x": 1, "-ec x y": 1, "-o posix -c -- x": 4, "-norc -c x": 2, "--rcfile f +e -c x": 4,
		"x -c y": -1, "-c": -1,
	} {
		if got := ScriptIndex(strings.Fields(line)); got != want {
			t.Errorf("%s: got %d, want %d", line, got, want)
		}
	}
}
