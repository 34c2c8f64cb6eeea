package clientconfig

import (
	"strings"
	"testing"
)

func TestDiffWithholdsSecretsThatNothingLabels(t *testing.T) {
	const token = "Zq81xV0pLm44tRw9Kd"
	for _, secret := range []string{
		token, "swordfish", "correct-horse-battery", "-pswordfish", "--pin=4711",
		"0b1f6c2e-77aa-4c1d-9e0f-5a6b7c8d9e0f",
		"https://hooks.example/" + token, "wJalr/K7MDENG/bPxRfi", "eyJhbGci.eyJzdWIi.Sf1Kxw", "my-secret-server",
	} {
		text := `{"servers": {
			// was ` + token + `
			"a": {"command": "npx", "args": ["-y", "@acme/notes@1.2", "` + secret + `", "/srv/docs"]},
			"c": {"command": "/not installed/server ` + secret + `", "env": {"A": "` + secret + `"}},
			"b": {"command": "npx -y notes-mcp ` + secret + `"}
		}}`
		wrapped := wrapAll(must(parse("mcp.json", []byte(text))), testPrefix)
		for _, diff := range []string{must(wrapped.Diff()), must(unwrapAll(must(wrapped.edited())).Diff())} {
			if strings.Contains(diff, secret) || strings.Contains(diff, token) {
				t.Errorf("%s shows in\n%s", secret, diff)
			}
			for _, want := range []string{
				`"proxy", "--name"`, `"--", "npx", "-y", "@acme/notes@1.2", "***", "/srv/docs"`,
				`"npx -y notes-mcp ***"`, `"/not installed/server ***"`,
			} {
				if !strings.Contains(diff, want) {
					t.Errorf("%s is not in\n%s", want, diff)
				}
			}
		}
	}
}
