package tree

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/sinkguard/sinkguard/internal/journal/blobs"
)

// Capture reads the files and links among deltas. It stores up to room bytes;
// a file past that is only hashed, and is read again by the next scan.
func Capture(ctx context.Context, root Root, deltas []Delta, store *blobs.Store, room int64) error {
	c := cursor{root: root, need: toRead}
	defer c.retreat(0)
	for i := range deltas {
		d := &deltas[i]
		e := &d.After
		if d.Changed = e.Ctime; e.Skip != Kept || e.Kind != File && e.Kind != Link {
			continue
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		now, had := time.Now(), store.Size()
		mapped, err := capture(&c, d, store, e.Size <= room && room > 0)
		room -= store.Size() - had
		if err != nil {
			return err
		}
		if d.Changed = e.Ctime; mapped || recent(e.Ctime, now) || e.HasBlob() && store.Cost(e.Hash) == 0 {
			e.Ctime = 0
		}
	}
	return store.Flush()
}

// capture also reports whether the file may be mapped into memory. A write there sets the
// file's time only if its page is clean, which it becomes within a minute.
func capture(c *cursor, delta *Delta, store *blobs.Store, keep bool) (mapped bool, _ error) {
	path, e := string(delta.Path), &delta.After
	d, name, err := c.seek(path)
	if err == nil && e.Kind == Link {
		var target string
		target, err = d.readlink(name)
		e.Target = Text(target)
	} else if err == nil {
		f, opened, openErr := d.read(name)
		if err = openErr; err == nil {
			defer func() { _ = f.Close() }()
			if opened.Size <= 2*e.Size+4096 { // else it is growing fast, and the next scan sees that
				*e = opened
			}
			if now := time.Now(); !recent(e.Ctime, now) && recent(e.Ctime, now.Add(-time.Minute)) {
				mapped, _ = dir(f.Fd()).hasWriter()
			}
			e.Target = indexDigest(path, f)
			if e.Target != "" && e.SameContent(delta.Before) && store.Cost(delta.Before.Hash) > 0 {
				e.Hash = delta.Before.Hash // only git's cache of file times differs
				return mapped, nil
			}
			e.Hash, err = store.Put(f, e.Size, keep)
			return mapped, err
		}
	}
	switch {
	case gone(err):
		*e = Entry{}
	case errors.Is(err, fs.ErrPermission):
		e.Skip = Unreadable
	case err != nil:
		return false, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return false, nil
}

// recent reports whether a later write could leave the same timestamp: clocks
// of file systems tick every few milliseconds, or on some every two seconds.
func recent(ctime int64, now time.Time) bool {
	tick := 50 * time.Millisecond
	if ctime%int64(time.Second) == 0 {
		tick = 3 * time.Second
	}
	return ctime > now.Add(-tick).UnixNano()
}
