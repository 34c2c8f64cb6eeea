package text

import "testing"

func TestNearest(t *testing.T) {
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
		if got, ok := Nearest(name, candidates); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", name, got, ok, want)
		}
	}
}
