package nearest

import "testing"

func TestName(t *testing.T) {
	candidates := []string{"mode", "deny", "shell_args", "installer_args", "screen_all_str_args"}
	for name, want := range map[string]string{
		"denny":        "deny",
		"mdoe":         "mode",
		"ShellArgs":    "shell_args",
		"shell-arg":    "shell_args",
		"install_args": "installer_args",
		"screen_all":   "screen_all_str_args",
		"colour":       "",
		"":             "",
	} {
		if got, ok := Name(name, candidates); got != want || ok != (want != "") {
			t.Errorf("Name(%q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}
