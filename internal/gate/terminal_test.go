package gate

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkguard/sinkguard/approval"
)

func file(t *testing.T, s Approvals, key string) string {
	t.Helper()
	id, err := s.add(key, approval.Question{Command: key})
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func approve(t *testing.T, s Approvals, id string) Request {
	t.Helper()
	entry, err := s.Approve(id)
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func TestAnApprovalIsTakenOnce(t *testing.T) {
	dir := t.TempDir()
	s := ApprovalsIn(dir)
	id := file(t, s, "a")
	if again, other := file(t, s, "a"), file(t, s, "b"); again != id || other == id {
		t.Fatalf("ids %s, %s and %s", id, again, other)
	}
	if _, ok := s.take("a"); ok {
		t.Fatal("taken before it was approved")
	}
	approve(t, s, id)
	approve(t, s, id)
	if _, ok := s.take("b"); ok {
		t.Fatal("taken by another call")
	}
	var taken atomic.Int32
	var racers sync.WaitGroup
	for range 16 {
		racers.Go(func() {
			if got, ok := ApprovalsIn(dir).take("a"); ok && got == id {
				taken.Add(1)
			}
		})
	}
	racers.Wait()
	if _, err := s.Approve(id); taken.Load() != 1 || !errors.Is(err, ErrUnknownID) {
		t.Errorf("taken %d times; approving it again: %v", taken.Load(), err)
	}
	if file(t, s, "a") == id {
		t.Error("a used id came back")
	}
}

func TestExpiry(t *testing.T) {
	s := ApprovalsIn(t.TempDir())
	expire := func(key string, kind requestFiles) {
		entry, _ := kind.Get(key)
		entry.Expires = time.Now().Add(-time.Second)
		if err := kind.Put(key, entry); err != nil {
			t.Fatal(err)
		}
	}
	id := file(t, s, "a")
	expire("a", s.waiting)
	if _, err := s.Approve(id); !errors.Is(err, ErrUnknownID) {
		t.Errorf("approving an expired question: %v", err)
	}
	approve(t, s, file(t, s, "b"))
	expire("b", s.approved)
	if _, ok := s.take("b"); ok {
		t.Error("an expired approval was taken")
	}
}

func TestAFloodPushesOutOnlyQuestions(t *testing.T) {
	s := ApprovalsIn(t.TempDir())
	approve(t, s, file(t, s, "approved"))
	first := file(t, s, "first")
	earlier := time.Now().Add(-time.Minute)
	if err := os.Chtimes(filepath.Join(s.waiting.Dir, "first.waiting"), earlier, earlier); err != nil {
		t.Fatal(err)
	}
	for i := range maxRequests + 5 {
		file(t, s, strconv.Itoa(i))
	}
	if entries, _ := s.List(); len(entries) != maxRequests+1 {
		t.Errorf("%d entries", len(entries))
	}
	if _, err := s.Approve(first); !errors.Is(err, ErrUnknownID) {
		t.Errorf("approving the oldest: %v", err)
	}
	if _, ok := s.take("approved"); !ok {
		t.Error("the approval is gone")
	}
}

func TestDamagedFilesApproveNothing(t *testing.T) {
	s := ApprovalsIn(t.TempDir())
	file(t, s, "a")
	question, _ := os.ReadFile(filepath.Join(s.waiting.Dir, "a.waiting"))
	approve(t, s, file(t, s, "b"))
	another, _ := os.ReadFile(filepath.Join(s.waiting.Dir, "b.approved"))
	for name, content := range map[string][]byte{
		"empty": nil, "cut": another[:20], "unapproved": question, "another call's": another,
	} {
		if err := os.WriteFile(filepath.Join(s.waiting.Dir, "a.approved"), content, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, ok := s.take("a"); ok {
			t.Errorf("%s: taken", name)
		}
	}
}
