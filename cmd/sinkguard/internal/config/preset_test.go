package config

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/sinkguard/sinkguard/internal/rules/preset"
	"github.com/sinkguard/sinkguard/internal/testkit/unsafeserver"
	"github.com/sinkguard/sinkguard/sink"
)

func TestEachPresetIsAConfigFile(t *testing.T) {
	for _, p := range preset.All() {
		path := filepath.Join(t.TempDir(), "config.yaml")
		if err := os.WriteFile(path, []byte(p.YAML), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := Load(path)
		if err != nil {
			t.Fatalf("%s: %v", p.Name, err)
		}
		if file.Guard.Mode != sink.Deny || !reflect.ValueOf(file.Shell).IsZero() || len(file.Warnings) > 0 {
			t.Errorf("%s must deny, leave the shell alone and load without a warning: %+v", p.Name, file)
		}
		asFile, err := file.NewGuard("")
		if err != nil {
			t.Fatal(err)
		}
		asPreset, err := sink.New(sink.Config{Presets: []string{p.Name}})
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range unsafeserver.Cases() {
			call := []byte(`{"` + c.Argument + `": "$(reboot)"}`)
			a, b := asFile.Check(c.Tool, call), asPreset.Check(c.Tool, call)
			if !reflect.DeepEqual(a, b) || a.Allowed == (c.Server == p.Name) && p.HasTool(c.Tool) {
				t.Errorf("%s on %s: as a file %+v, as a preset %+v", p.Name, c.Tool, a, b)
			}
		}
	}
}
