package shell

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/internal/testkit"
)

var undoSeeds = flag.Uint64("undo-seeds", 2, "how many seeds TestNothingIsLost takes")

// A day is a random mix of commands, jobs, the user's edits, kills and undos.
type day struct {
	*world
	random  *rand.Rand
	servers [2]*server
	jobs    [2][]string
	step    int
	// mine are the files that the user has written and no command since, and seen all contents so far.
	mine   map[string]string
	seen   map[string]bool
	undos  int
	script []string
}

func TestNothingIsLost(t *testing.T) {
	t.Parallel()
	for seed := range *undoSeeds {
		tier := strings.Fields(kernelTiers)[seed%2]
		t.Run(fmt.Sprint(tier, "_", seed), func(t *testing.T) {
			d := &day{world: newWorld(t, tier), random: rand.New(rand.NewPCG(seed, 14)), mine: map[string]string{}, seen: map[string]bool{}}
			d.host(`git config --global maintenance.auto false; git init -q --template=; mkdir d; for f in a b d/a d/b; do echo $f > $f; done
				seq 900 > large; git add .; git commit -qm one; git branch x`)
			for i := range d.servers {
				d.start(i)
			}
			for ; d.step < 70 && !t.Failed(); d.step++ {
				d.act()
				d.checkRecoverable()
			}
			if t.Failed() || d.undos == 0 {
				t.Errorf("after %d undos:\n%s", d.undos, strings.Join(d.script, "\n"))
			}
		})
	}
}

func (d *day) start(i int) {
	d.servers[i], d.jobs[i] = d.serve(unasked, "journal: {max_file_size: 1KiB}"), nil
}

func (d *day) pick(list ...string) string { return list[d.random.IntN(len(list))] }

func (d *day) fill(script string) string {
	name := func() string { return d.pick("a", "b", "large", "d", "e", "d/a", "d/b", "e/a", "new") }
	script = strings.NewReplacer("$P", name(), "$Q", name(), "$N", fmt.Sprint("step", d.step)).Replace(script)
	d.script = append(d.script, script)
	return script
}

func (d *day) commandLine() string {
	return d.fill(d.pick(
		"echo $N >> $P", "echo $N > $P", "seq -f $N-%g 200 > $P", "mv $P $Q", "cp -r $P $Q", "rm -rf $P", "mkdir -p $P",
		"sed -i s/e/$N/ $P", "gzip -f $P", "chmod 700 $P", "git add -A", "git add -A; git commit -qm $N", "git commit -q --amend -m $N",
		"git stash -q", "git stash drop -q", "git reset -q --hard", "git branch -D x", "git branch -f x", "git gc -q --prune=now",
	))
}

func (d *day) act() {
	i := d.random.IntN(2)
	s := d.servers[i]
	switch n := d.random.IntN(20); {
	case n < 6:
		s.run(d.commandLine())
	case n < 8:
		// The user saves a file as soon as the job has written it, or while the job holds it open.
		name, script := d.pick("a", "b", "new"), d.commandLine()
		script += d.fill(d.pick("", "\necho $N >> "+name, "\nexec 3>> "+name+"; echo $N >&3"))
		d.jobs[i] = append(d.jobs[i], s.stays(script))
		if f, err := os.OpenFile(d.path(name), os.O_WRONLY|os.O_APPEND, 0); err == nil && d.random.IntN(2) == 0 {
			_, err = fmt.Fprintln(f, d.fill("# as a job, then mine $N in "+name))
			d.must(errors.Join(err, f.Close()))
			d.mine["/"+name] = d.read(name)
		} else {
			d.fill("# as a job")
			_ = f.Close() // it may be nil
		}
	case n < 9 && len(d.jobs[i]) > 0:
		d.fill("# end a job")
		s.kill(d.jobs[i][0])
		d.jobs[i] = d.jobs[i][1:]
	case n < 10:
		s.send("99", args{"command": d.commandLine()})
		d.fill("# and SIGKILL")
		time.Sleep(time.Duration(d.random.IntN(30)) * time.Millisecond)
		s.crash()
		time.Sleep(150 * time.Millisecond) // a change so soon after is taken for the call's
		d.start(i)
	case n < 11:
		d.host(d.fill("rm -f .git/*.lock; " + d.pick("git commit -qam $N", "git status", "git gc -q --prune=now", "git tag $N") + " || true # user"))
	case n < 15:
		before := d.files()
		d.host(d.fill("{ " + d.pick("echo mine $N >> $P", "test -f $P && { cat $P; echo mine $N; } > .tmp && mv .tmp $P") + "; } || true # user"))
		for name, content := range d.files() {
			if before[name] != content {
				d.mine[name] = content
			}
		}
	default:
		d.undo()
	}
	now := d.files()
	maps.DeleteFunc(d.mine, func(name, content string) bool { return now[name] != content })
}

func (d *day) undo() {
	arguments := []string{"undo"}
	if ids := d.changes(); len(ids) > 0 && d.random.IntN(3) == 0 {
		arguments = append(arguments, d.pick(ids[max(len(ids)-5, 0):]...))
	}
	force := d.random.IntN(5) == 0
	if force {
		arguments = append(arguments, "--force")
	}
	if d.random.IntN(6) == 0 {
		killed := d.command(testkit.Binary(d), arguments...)
		d.must(killed.Start())
		time.Sleep(time.Duration(d.random.IntN(30)) * time.Millisecond)
		_ = killed.Process.Kill() // it may be done
		_ = killed.Wait()
		d.fill("# a killed undo")
	}
	const refs = "git for-each-ref; git ls-files -s"
	before, beforeRefs := d.files(), d.host(refs+" || true")
	out, status := d.sinkguard(arguments...)
	d.script = append(d.script, strings.Join(arguments, " ")+"\n"+out)
	now := d.files()
	for name, content := range d.mine {
		if !force && now[name] != content {
			d.Errorf("the undo reverted the user's %s", name)
		}
	}
	if status == 0 {
		d.undos++
		if d.random.IntN(4) == 0 {
			d.host("git fsck --no-dangling")
			d.fill("# take it back")
			if d.undone(takeBack.FindStringSubmatch(out)[1]); !maps.Equal(d.files(), before) || d.host(refs+" || true") != beforeRefs {
				d.Error("the undo cannot be taken back")
			}
		}
	}
	d.host("git fsck --no-dangling")
}

func (d *day) changes() (ids []string) {
	log, _ := d.sinkguard("log", "--json")
	for line := range strings.Lines(log) {
		var e struct {
			ID string `json:"change_id"`
		}
		if json.Unmarshal([]byte(line), &e) == nil && e.ID != "" {
			ids = append(ids, e.ID)
		}
	}
	return ids
}

func (d *day) files() map[string]string { return d.contents(d.root) }

func (d *day) contents(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if data, err := os.ReadFile(path); err == nil && !strings.HasPrefix(entry.Name(), ".sinkguard-") {
			files[strings.TrimPrefix(path, dir)] = string(data)
		}
		return nil
	})
	return files
}

// checkRecoverable checks that every content so far is in the workspace or the journal.
// The user only appends, so what they replace is the start of another.
func (d *day) checkRecoverable() {
	stores, _ := filepath.Glob(d.home + "/.local/state/sinkguard/workspaces/*/journal")
	kept := slices.Collect(maps.Values(d.files()))
	for _, content := range kept {
		d.seen[content] = true
	}
	for _, store := range stores {
		kept = slices.AppendSeq(kept, maps.Values(d.contents(store+"/objects")))
		kept = slices.AppendSeq(kept, maps.Values(d.contents(store+"/files")))
	}
	all := strings.Join(kept, "\x00")
	for content := range d.seen {
		if !strings.Contains(all, content) {
			d.Errorf("no copy is left of %.60q", content)
		}
	}
}
