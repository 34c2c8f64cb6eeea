package config

// Shell is the shell section.
type Shell struct{}
