//go:build unix

package ipc

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

// Messages that wait together are read together, and their files must not shift.
func TestFilesStayWithTheirMessage(t *testing.T) {
	sender, peer, err := Pair[string, string]()
	if err != nil {
		t.Fatal(err)
	}
	defer sender.Close()
	fd, err := syscall.Dup(int(peer.Fd()))
	if CloseAll(peer); err != nil {
		t.Fatal(err)
	}
	receiver, err := Open[string, string](fd)
	if err != nil {
		t.Fatal(err)
	}
	defer receiver.Close()

	messages := []struct {
		text  string
		files int
	}{{"a", 0}, {"b", 0}, {"c", 2}, {"d", 0}, {strings.Repeat("e", 5000), 1}, {"f", 1}, {"g", 0}}
	var sent []os.FileInfo
	for _, m := range messages {
		files := make([]*os.File, m.files)
		for i := range files {
			if files[i], err = os.CreateTemp(t.TempDir(), ""); err != nil {
				t.Fatal(err)
			}
			info, _ := files[i].Stat()
			sent = append(sent, info)
		}
		if err := sender.Send(m.text, files...); err != nil {
			t.Fatal(err)
		}
		CloseAll(files...)
	}
	sender.Close()

	for _, m := range messages {
		text, files, err := receiver.Recv()
		if err != nil || text != m.text || len(files) != m.files {
			t.Fatalf("got %.5q with %d files and error %v, want %.5q with %d", text, len(files), err, m.text, m.files)
		}
		for _, f := range files {
			if info, _ := f.Stat(); !os.SameFile(info, sent[0]) {
				t.Errorf("%.5q came with another's file", text)
			}
			sent = sent[1:]
		}
		CloseAll(files...)
	}
	if _, _, err := receiver.Recv(); err == nil {
		t.Error("no error after the sender has left")
	}
}
