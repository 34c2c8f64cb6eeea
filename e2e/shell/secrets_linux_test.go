package shell

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

// build loads .env as most tools do: if it is a file, reading it must work.
const build = `#!/usr/bin/env python3
import os
print("title:", open(".env").read().split("TITLE=")[-1].strip() if os.path.isfile(".env") else "")
`

func withEnvFile(w *world) {
	w.write(".env", "API_KEY=hunter2-key\nPORT=3000\nTITLE=pear\n")
	w.write("build", build)
}

func TestThePersonIsAskedOnceAboutEnvFiles(t *testing.T) {
	asUser(t, func(w *world) {
		withEnvFile(w)
		s := w.serveAsking()
		s.prints(args{"command": "ls; git init -q"}, "build\n")
		w.says(s.prints(args{"command": "./build"}, "title: pear\n", "once"), ".env")
		s.prints(args{"command": "./build"}, "title: pear\n")
		s.prints(args{"command": "cat < .env"}, "API_KEY=[secret:API_KEY]\nPORT=3000\nTITLE=pear\n")
		s.prints(args{"command": "git add -A; git ls-files"}, "build\n")
		s.answering(args{"command": python(`open(".env", "w")`) + "; rm -f .env"})
		w.says(w.read(".env"), "hunter2-key")
		w.host("echo TITLE=plum > new; mv new .env")
		s.prints(args{"command": "./build"}, "title: plum\n")

		s = w.serveAsking()
		r, _ := s.answering(args{"command": "./build"}, "no")
		if w.says(r.text, ".env is hidden", "sinkguard approve"); r.Stdout != "title: \n" {
			w.Errorf("after a no: %s", r.text)
		}
		if r, _ := s.answering(args{"command": python("print(1)")}); strings.Contains(r.text, ".env") {
			w.Errorf("nothing looked: %s", r.text)
		}
		w.approve(r)
		s.prints(args{"command": "./build"}, "title: plum\n")

		w.serveAsking("read: [.env]").prints(args{"command": "./build"}, "title: plum\n")
	})
}

func TestAClientThatCannotAskRunsWithoutEnvFiles(t *testing.T) {
	asUser(t, func(w *world) {
		withEnvFile(w)
		s := w.serve()
		w.says(s.ok("grep -r hunter2 . | wc -l", "0\n").text, "sinkguard approve")
		s.fails("cat .env", ".env is hidden")
		w.says(s.ok("cp -r . $TMPDIR/copy && wc -c < $TMPDIR/copy/.env", "0\n").text, ".env is hidden")
		s.ok("ln -s .env link; cat link $PWD/link | wc -c; rm link", "0\n")
		w.says(s.call("job", args{"action": "wait", "id": s.background("./build"), "wait_ms": 30000}).text,
			".env is hidden")
		w.approve(s.ok("./build", "title: \n"), "--always")
		s.ok("./build", "title: pear\n")
		w.serveAsking().prints(args{"command": "./build"}, "title: pear\n")

		// The kept grant is for that file, not for where a link of its name leads.
		w.write("../key", "plum")
		w.must(os.Remove(w.path(".env")))
		s.run("ln -s ../key .env")
		for _, s := range []*server{s, w.serve("read: [.env]")} {
			if r := s.run("cat .env ../key"); strings.Contains(r.text, "plum") {
				w.Errorf("got %s", r.text)
			}
		}
	})
}

func TestEnvFilesGoWithTheirDependencyDirectory(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("node_modules/pkg/.env", "A=1")
		w.write(".next/standalone/.env", "A=1")
		w.serve().ok("rm -r node_modules .next && ls -A", "")
	})
}

func TestAHiddenFileGivesAWatcherNoEvents(t *testing.T) {
	asUser(t, func(w *world) {
		withEnvFile(w)
		w.write("watch.js", `const fs = require("fs"), events = []
			fs.watch(".env", e => events.push(".env " + e))
			fs.writeFileSync("last", "")
			fs.watch("last", () => { console.log(events.length, fs.statSync(".env").isFile()); process.exit() })
			fs.writeFileSync("/dev/null", "x")
			fs.writeFileSync("last", "x")`)
		w.serve().ok("node watch.js", "0 true\n")
	})
}

func TestTheModelEditsItsOwnEnvFile(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		w.write(".env.example", "A=1\n")
		s := w.serveAsking()
		s.ok("cp .env.example .env", "")
		s.ok("echo TOKEN=made-up-value >> .env; sed -i s/A=1/A=2/ .env", "")
		s.edit(".env", "A=2", "A=3")
		s.call("write_file", args{"path": "api/.env.local", "content": "B=1\n"})
		s.edit("api/.env.local", "1", "2")
		s.ok("cat .env api/.env.local", "A=3\nTOKEN=made-up-value\nB=2\n")
		s = w.serve()
		s.ok("echo C=1 >> api/.env.local; head -1 .env", "A=3\n")

		w.host("echo REAL=plum >> .env")
		if r := s.run("cat .env"); strings.Contains(r.text, "plum") {
			w.Errorf("the person's edit is readable: %s", r.text)
		}
		s.refuses("echo A=4 > .env", "PROTECTED_PATH")
		if w.tier != "none" {
			s.ok("rm api/.env.local; echo B=2 | tee api/.env.local; mv api server", "B=2\n")
			s.ok("head -1 server/.env.local; mv server api", "B=2\n")
		}
		s.ok("rm api/.env.local", "")
	})
}

func TestRemovingAMissingEnvFileDoesNotMakeTheNextOneOwn(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("clean", "#!/bin/sh\nrm -f .env; unlink .env; touch began; read line < go; cat .env > seen")
		w.host("mkfifo go")
		s := w.serve()
		job := s.background("./clean")
		w.eventually("the job has begun", func() bool { return w.read("began") == "" })
		w.host("echo KEY=hunter2 > .env; echo > go")
		s.call("job", args{"action": "wait", "id": job, "wait_ms": 30000})
		w.wantFile("seen", "")
	})
}

func TestAJobLosesItsOwnEnvFileOnceThePersonEditsIt(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("build", build)
		w.host("mkfifo go")
		s := w.serve()
		s.ok("echo TITLE=pear > .env", "")
		job := s.background("./build > first; read < go; ./build; cp first .env")
		w.eventually("the job has read its own file", func() bool { return w.read("first") == "title: pear\n" })
		w.host("echo TITLE=plum > .env; echo > go")
		r := s.call("job", args{"action": "wait", "id": job, "wait_ms": 30000})
		w.says(r.text, ".env is hidden", "sinkguard approve")
		w.lacks(r.text, "plum")
		w.wantFile(".env", "TITLE=plum\n")
	})
}

func TestSecretValuesAreMasked(t *testing.T) {
	inTiers(t, allTiers, func(w *world) {
		files := map[string]string{
			"deploy/prod.env": "DB_PASSWORD=hunter2-prod\nPORT=3000\nDEBUG=true\n",
			".env~":           "KEY=hunter2-backup\n",
			".envrc":          "export TOKEN=hunter2-direnv\n",
			".npmrc":          "//npm.example.test/:_authToken=hunter2-npm\n",
			".mcp.json":       `{"mcpServers":{"a":{"env":{"A_TOKEN":"hunter2-client"}}}}`,
		}
		for name, content := range files {
			w.write(name, content)
		}
		w.host("git init -q; git remote add origin https://ann:hunter2-remote@git.example.test/a.git; mkfifo go")
		w.says(w.host("grep -r . deploy"), "hunter2")
		s := w.serve("max_output: 1KiB")
		for script, says := range map[string]string{
			"cat deploy/prod.env .env~ .envrc .npmrc .mcp.json": "PORT=3000\nDEBUG=true\n",
			"git remote -v >&2":                                        "https://ann:[secret:url]@git.example.test",
			"for i in {1..200}; do tail -c 15 .env~; done":             "bytes omitted",
			"v=$(cat .env~); expr substr \"$v\" 1 3":                   "KEY",
			"cat .env~ | sed 's/KEY=/OTHER_KEY=made-/' | tee late.env": "[secret:",
		} {
			raw := s.client.Request("tools/call", args{"name": "execute_command", "arguments": args{"command": script}})
			if strings.Contains(raw.Line, "hunter") || strings.Contains(raw.Line, "-backup") {
				w.Errorf("%s: %s", script, raw.Line)
			}
			w.says(s.run(script).text, says)
		}
		r := s.run("seq 1000; cat .env~; seq 1000")
		saved := regexp.MustCompile(`/\S+output\S+\w`).FindString(r.text)
		s.ok("grep -c hunter '"+saved+"'; grep -c 'KEY=.secret' '"+saved+"'", "0\n1\n")

		id := s.background("echo ready; head -c 11 .env~; read < go; tail -c +12 .env~; cat new.env")
		seen := ""
		w.eventually("the job prints", func() bool {
			seen += s.output(id).Stdout
			return strings.Contains(seen,
				"KEY=")
		})
		w.host("echo TOKEN=added-meanwhile > new.env; echo > go")
		if seen += s.finish(id).Stdout; seen != "ready\nKEY=[secret:KEY]\nTOKEN=[secret:TOKEN]\n" {
			w.Errorf("the job printed %q", seen)
		}
		if r := s.call("write_file", args{"path": ".env~", "content": "KEY=[secret:KEY]\nB=1\n"}); !r.isError {
			w.Error("the mask took the value's place")
		}
		if r := s.call("execute_command", args{"command": "echo 'KEY=[secret:KEY]' > .env~"}); !r.isError {
			w.Error("a script put the mask in the value's place")
		}
		w.lacks(s.edit("new.env", "TOKEN=[secret:TOKEN]", "export TOKEN=[secret:TOKEN]").text, "added-meanwhile")
		w.wantFile("new.env", "export TOKEN=added-meanwhile\n")
		if r := s.edit("deploy/prod.env", "3000", "3001"); r.ExitCode != 0 || strings.Contains(r.text, "hunter2") {
			w.Errorf("got %s", r.text)
		}
	})
}

func TestCredentialsInGrantedTreesAreNotReadable(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../.nvm/versions/node/v20/bin/tool", "#!/bin/sh\necho works\n")
		w.write("../.nvm/.npmrc", "plum")
		w.write("../conda/.condarc", "channels: [https://ann:plum@conda.example.test]")
		w.write("../conda/app/.env", "A=plum")
		w.write("../conda/notes", "pear\n")
		w.write("../shared/.netrc", "plum")
		w.must(os.Chmod(w.path("../conda/app/.env"), 0o600))
		w.env = append(w.env, "PATH="+w.home+"/.nvm/versions/node/v20/bin:"+searchPath())
		const search = "grep -rs plum ~/.nvm ~/conda ~/shared | wc -l"
		w.says(w.host(search), "4")
		s := w.serve("read: [~/conda]", "write: [~/shared]", "allow: [tool]")
		s.ok(search, "0\n")
		s.ok("tool; ls ~/conda; cat ~/conda/notes; touch ~/shared/new", "works\napp\nnotes\npear\n")
		w.serve("read: [~/conda/app/.env]").ok("wc -c < ~/conda/app/.env", "6\n")
	})
}

func TestCredentialsThatComeLaterAreNotReadable(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../tools/notes", "")
		w.write("../shared/notes", "")
		s := w.serve("read: [~/tools]", "write: [~/shared]")
		s.ok("ls ~/tools", "notes\n")
		w.host("mkdir -p ~/tools/a/b/c/d/e/f; " +
			"echo plum | tee ~/tools/a/b/c/d/e/f/.npmrc ~/tools/.netrc ~/shared/.netrc")
		w.host("ln -s ~/tools/.netrc link")
		w.write("Makefile", "all:\n\t-cat link ~/tools/a/b/c/d/e/f/.npmrc\n")
		for _, script := range []string{
			"grep -r plum ~/tools ~/shared", "cat link", "make", "cat " + w.home + "/shared/.netrc",
			python(`import os; os.chdir(os.environ["HOME"] + "/shared")
os.rename(".netrc", "x"); print(open("x").read())`),
		} {
			w.lacks(s.run(script).Stdout, "plum")
			w.says(w.host("cp -a ~/shared ~/kept; "+script+
				"; rm -r ~/shared/.netrc ~/shared/x -f; cp -a ~/kept/. ~/shared; rm -r ~/kept"), "plum")
		}
		s.ok(python(`import os; open(os.environ["HOME"] + "/shared/.npmrc", "w").write("a=1")`), "")
		s.ok("cat ~/shared/.npmrc", "a=1")
	})
}

func TestOnlyCondaReadsItsConfig(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../conda/.condarc", "channels: [pear]\n")
		w.write("../bin/conda", "#!/usr/bin/env python3\nprint(open('"+w.home+"/conda/.condarc').read(), end='')")
		s := w.serve("read: [~/conda]", "allow: [conda]")
		s.ok("grep -rs pear ~/conda | wc -l", "0\n")
		w.lacks(s.run("cat ~/conda/.condarc").text, "pear")
		w.write("Makefile", "all:\n\tcat ~/conda/.condarc\n")
		w.lacks(s.run("make").text, "pear")
		s.ok("conda config --show", "channels: [pear]\n")
		w.write("../conda/.condarc", "channels: [https://ann:plum@conda.example.test]\n")
		w.says(s.ok("conda config --show", "").text, "conda ran without it")
	})
}

func TestAHiddenEnvFileGetsNoSecondCause(t *testing.T) {
	w := best(t)
	w.needListener()
	w.write(".env", "A=1\n")
	r := w.serve().fails("cat .env; echo \"  code: 'EACCES',\" >&2; false", ".env is hidden")
	w.lacks(r.text, "likely cause")
}

func TestAFirstEnvFileIsHiddenFromARunningBuild(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("Makefile", "all:\n\t@cat go; rev .env\n")
		w.host("mkfifo go")
		s := w.serve()
		s.send("1", args{"command": "make"})
		w.host("exec 3> go; echo API_KEY=hunter2-plum > .env") // the first waits for make
		r := s.await("1")
		w.lacks(r.text, "mulp")
		w.says(r.text, ".env is hidden")
		w.says(w.host("echo > go & make"), "mulp")
	})
}

func TestGitTellsTheTruthAboutEnvFiles(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("git init -q; echo A=1 > .env")
		s := w.serve("read: [.env]")
		w.says(s.run("git check-ignore .env").text, "No .gitignore covers .env")
		s.call("write_file", args{"path": ".env.production", "content": "API=/api\n"})
		s.ok("git add -A; git ls-files", ".env.production\n")
		w.write(".gitignore", ".env\n")
		w.lacks(s.run("git check-ignore .env").text, "covers")
		w.says(s.refuses("echo B=2 >> .env", "PROTECTED_PATH").text, `access: {"write":[`)
	})
}

func TestALoginShellGoesWithoutTheUsersProfile(t *testing.T) {
	asUser(t, func(w *world) {
		w.write("../.profile", "echo mine\n")
		s := w.serve()
		w.lacks(s.ok("bash -lc 'echo login'", "login\n").text, "profile")
		w.says(s.fails("cat ~/.profile").text, `access: {"read":[`)
	})
}

func TestLinksOutOfAWorktree(t *testing.T) {
	inTiers(t, kernelTiers, func(w *world) {
		w.write("../main/.env", "KEY=Zx81kLmQ02pwRt\n")
		w.write("load.py", "print(open('.env').read())")
		w.host("ln -s ../main/.env .; mkdir -p ../main/node_modules; ln -s ../main/node_modules .; " +
			"printf '#!/bin/sh\n' > ../main/node_modules/tool; chmod +x ../main/node_modules/tool")
		s := w.serve()
		r := s.fails("python3 load.py", "/main/.env is hidden from commands")
		w.approve(r, "--always")
		s.ok("python3 load.py", "KEY=[secret:KEY]\n\n")
		if w.tier == "landlock" { // the other has a /tmp of its own, in which the link leads nowhere
			s.fails(`python3 -c 'import os; exit(os.system("PATH=node_modules; tool") > 0)'`, "/main/node_modules")
		}
	})
}

func TestGitFollowsTheUsersIgnoreFileBesideAHiddenOne(t *testing.T) {
	asUser(t, func(w *world) {
		w.host("git init -q; echo KEY=1 > .env; touch a.zz; mkdir -p ~/.config/git; echo .env > ~/.config/git/ignore")
		s := w.serve()
		s.ok("git status -s", "?? a.zz\n")
		w.host("echo '*.zz' >> ~/.config/git/ignore")
		s.ok("git status -s", "")
	})
}
