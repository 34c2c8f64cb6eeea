package approval

// A Grant is a standing rule that lets calls of one kind run without a question. Its
// lists mean what the config keys of the same names do.
//
// With Workspace it is a rule for the shell there. With Server and Tool it is a rule of
// the guard for that tool. With Server alone it widens that server's confinement.
type Grant struct {
	Server    string `json:"server,omitempty"`
	Tool      string `json:"tool,omitempty"`
	Workspace string `json:"workspace,omitempty"`

	// These name arguments of Tool.
	FreeTextArgs  []string `json:"free_text_args,omitempty"`
	UnwatchedArgs []string `json:"unwatched_args,omitempty"`
	OptionArgs    []string `json:"option_args,omitempty"`
	CommandArgs   []string `json:"command_args,omitempty"`

	// Allow lists command rules that no longer ask, in the shell or in CommandArgs.
	// Without Allow, CommandArgs may hold any command but privilege and system
	// administration.
	Allow []string `json:"allow,omitempty"`

	// These are what commands, or a confined server, may reach. Paths are absolute.
	Hosts []string `json:"hosts,omitempty"`
	Ports []int    `json:"ports,omitempty"`
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
}
