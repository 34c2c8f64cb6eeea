// Package config reads sinkguard's configuration file.
package config

import "errors"

// File is a loaded configuration.
type File struct {
	Shell Shell `yaml:"shell"`
}

// Load reads the file at path.
func Load(path string) (*File, error) {
	if path != "" {
		return nil, errors.New("config files are not supported yet")
	}
	return &File{}, nil
}
