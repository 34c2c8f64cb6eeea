package hook

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/sinkguard/sinkguard/internal/proc/intercept"
)

// CheckSource returns an error unless source is a value of proxy.watch_with, or empty.
func CheckSource(source string) error {
	switch source {
	case "", "auto", "kernel", "runtime":
		return nil
	}
	return fmt.Errorf("%q is not auto, kernel or runtime", source)
}

// Chosen reports whether a watch with this source uses the hooks here, and not the kernel. The
// error says why it can use neither.
func Chosen(source string) (bool, error) {
	switch err := CheckSource(source); {
	case err != nil:
		return false, err
	case runtime.GOOS == "windows":
		return false, errors.New("there is no watch on Windows, since it reads only the scripts of POSIX shells")
	case source == "kernel":
		return false, intercept.Available()
	}
	return source == "runtime" || intercept.Available() != nil, nil
}
