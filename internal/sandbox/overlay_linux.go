package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/sinkguard/sinkguard/internal/proc/ipc"
)

// Overlays are the layers that the owner of a mount namespace has mounted, by Layer.Dir.
type Overlays map[string]*overlay

type overlay struct {
	lower os.FileInfo
	work  *os.File // locked while the overlay is mounted
	err   error
}

// Refresh mounts each of layers that is not mounted yet, and makes the others show
// what has changed beneath them. It returns those that commands can use: a file
// system may not support overlays.
func (o Overlays) Refresh(layers []Layer) (mounted []Layer) {
	for _, layer := range layers {
		lower, err := os.Stat(layer.Path)
		if err != nil {
			continue
		}
		if old := o[layer.Dir]; old == nil || !os.SameFile(old.lower, lower) || old.err == nil && forget(layer) != nil {
			fresh := &overlay{lower: lower}
			fresh.err = fresh.mount(layer)
			o[layer.Dir] = fresh
		}
		if o[layer.Dir].err == nil {
			mounted = append(mounted, layer)
		}
	}
	return mounted
}

const overlayFlags = unix.MS_NOSUID | unix.MS_NODEV

// merged is where the overlay is mounted first. If that mount is lost, commands get an
// empty directory, and not the user's.
func (l Layer) merged() string { return filepath.Join(l.Dir, "merged") }

// forget empties an overlay's cache of names, in which a missing one would stay missing.
func forget(layer Layer) error { return mount("", layer.merged(), unix.MS_REMOUNT|overlayFlags, "") }

func (o *overlay) mount(layer Layer) (err error) {
	upper := layer.Upper()
	o.work, err = lockWorkDir(layer.Dir)
	if err := errors.Join(err, os.MkdirAll(upper, 0o700), os.MkdirAll(layer.merged(), 0o700)); err != nil {
		return err
	}
	// Directories are named by descriptor, since the options cannot hold every path.
	lowerDir, lowerErr := os.Open(layer.Path)
	upperDir, upperErr := os.Open(upper)
	defer ipc.CloseAll(lowerDir, upperDir)
	// The kernel leaves directories here that nobody may enter. They would stop the
	// next mount, and a person who clears the cache.
	scratch := filepath.Join(o.work.Name(), "work")
	if err := errors.Join(lowerErr, upperErr, RemoveTemp(scratch)); err != nil {
		return err
	}
	defer unlock(scratch)
	// Without volatile, each unmount would flush the whole disk.
	dirs := fmt.Sprintf("lowerdir=/proc/self/fd/%d,upperdir=/proc/self/fd/%d,workdir=/proc/self/fd/%d",
		lowerDir.Fd(), upperDir.Fd(), o.work.Fd())
	return mount("overlay", layer.merged(), overlayFlags, dirs+",userxattr,index=off,volatile")
}

// lockWorkDir returns a work directory in dir that no other mount is using.
func lockWorkDir(dir string) (*os.File, error) {
	for n := 0; ; n++ {
		path := filepath.Join(dir, "work"+strconv.Itoa(n))
		if err := os.MkdirAll(path, 0o700); err != nil {
			return nil, err
		}
		work, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		if err = unix.Flock(int(work.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			return work, nil
		}
		ipc.CloseAll(work)
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return nil, pathError("lock", path, err)
		}
	}
}
