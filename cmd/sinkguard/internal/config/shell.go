package config

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sinkguard/sinkguard/internal/text"
	"github.com/sinkguard/sinkguard/shellexec"
	"github.com/sinkguard/sinkguard/shellexec/policy"
)

// Shell is the shell section.
type Shell struct {
	Root       string         `yaml:"root"`
	Profile    string         `yaml:"profile"`
	Allow      []policy.Rule  `yaml:"allow"`
	Ask        []policy.Rule  `yaml:"ask"`
	Deny       []policy.Rule  `yaml:"deny"`
	Default    policy.Verdict `yaml:"default"`
	Writes     policy.Verdict `yaml:"writes"`
	Sandbox    string         `yaml:"sandbox"`
	Hosts      []string       `yaml:"hosts"`
	Ports      []int          `yaml:"ports"`
	Network    bool           `yaml:"network"`
	Sockets    []string       `yaml:"sockets"`
	Read       []string       `yaml:"read"`
	Write      []string       `yaml:"write"`
	Protect    []string       `yaml:"protect"`
	Hide       []string       `yaml:"hide"`
	Env        []string       `yaml:"env"`
	Timeout    duration       `yaml:"timeout"`
	Wait       duration       `yaml:"wait"`
	MaxOutput  size           `yaml:"max_output"`
	MaxMemory  size           `yaml:"max_memory"`
	Oversize   size           `yaml:"oversize"`
	MirrorDir  string         `yaml:"mirror_dir"`
	MirrorSize size           `yaml:"mirror_size"`
	Journal    Journal        `yaml:"journal"`
}

// Journal is the shell.journal section.
type Journal struct {
	Enabled     *bool    `yaml:"enabled"`
	Exclude     []string `yaml:"exclude"`
	Include     []string `yaml:"include"`
	MaxFileSize size     `yaml:"max_file_size"`
	MaxFiles    int      `yaml:"max_files"`
	MaxSize     size     `yaml:"max_size"`
	MaxAge      duration `yaml:"max_age"`
}

// ShellConfig returns the executor's config, in which the file itself is read-only.
func (f *File) ShellConfig() shellexec.Config {
	s, j := f.Shell, f.Shell.Journal
	c := shellexec.Config{
		Root: s.Root, StateDir: f.StateDir, Profile: s.Profile,
		Allow: s.Allow, Ask: s.Ask, Deny: s.Deny, Default: s.Default, Writes: s.Writes,
		Sandbox: s.Sandbox, Hosts: s.Hosts, Ports: s.Ports, Network: s.Network, Sockets: s.Sockets,
		Read: s.Read, Write: s.Write, Protect: s.Protect, Hide: s.Hide, Env: s.Env,
		Timeout: time.Duration(s.Timeout), Wait: time.Duration(s.Wait),
		MaxOutput: int(min(s.MaxOutput, math.MaxInt32)), MaxMemory: int64(s.MaxMemory), Oversize: int64(s.Oversize),
		MirrorDir: s.MirrorDir, MirrorSize: int64(s.MirrorSize), NoJournal: j.Enabled != nil && !*j.Enabled,
		Journal: shellexec.JournalConfig{
			Exclude: j.Exclude, Include: j.Include, MaxFileSize: int64(j.MaxFileSize), MaxFiles: j.MaxFiles,
			MaxSize: int64(j.MaxSize), MaxAge: time.Duration(j.MaxAge),
		},
	}
	if f.Path != "" {
		c.Protect = append(c.Protect[:len(c.Protect):len(c.Protect)], f.Path)
	}
	return c
}

// ShellError gives an error from the executor the line of the key at fault.
func (f *File) ShellError(bad *shellexec.ConfigError) error {
	if bad.Key == "state_dir" {
		return f.ErrorAt(bad.Key, bad.Err)
	}
	return f.ErrorAt("shell."+bad.Key, bad.Err)
}

type duration time.Duration

func (d *duration) UnmarshalText(text []byte) error {
	written, scale := strings.ReplaceAll(string(text), " ", ""), time.Duration(1)
	if days, ok := strings.CutSuffix(written, "d"); ok && len(days) <= 5 {
		written, scale = days+"h", 24
	}
	parsed, err := time.ParseDuration(written)
	parsed *= scale
	if err != nil || parsed <= 0 {
		return fmt.Errorf("%q is not a length of time; write it with a unit, as in 90s, 2m or 30d", text)
	}
	*d = duration(parsed)
	return nil
}

// A size is a number of bytes.
type size int64

var (
	sizeSyntax = text.LazyRegexp(`^(\d+(?:\.\d+)?) ?([a-z]*)$`)
	sizeUnits  = map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
)

func (s *size) UnmarshalText(text []byte) error {
	m := sizeSyntax().FindStringSubmatch(strings.ToLower(string(text)))
	if m == nil || sizeUnits[m[2]] == 0 || strings.Contains(m[1], ".") && sizeUnits[m[2]] == 1 {
		return fmt.Errorf("%q is not a size; write bytes, or a number with KiB, MiB or GiB", text)
	}
	number, _ := strconv.ParseFloat(m[1], 64) // out of range gives an infinity
	bytes := number * sizeUnits[m[2]]
	if bytes < 1 || bytes > 1<<60 {
		return errors.New("the size must be above 0, and less than a disk could hold")
	}
	*s = size(bytes)
	return nil
}
