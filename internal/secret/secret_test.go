package secret

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files hold each secret between « and ». All else in them must stay.
var files = map[string]string{
	".env": `# the app's settings
PORT=3000
DEBUG=true
NODE_ENV=development
VITE_TITLE=pear
APP_NAME="Pear Orchard"
MODEL=gpt-4o-mini-2024-07-18
BUCKET=my-app-uploads-2024
API_URL=https://api.example.test/v1/orchards
AUTH_URL=http://localhost:3000/api/auth
TOKEN_TTL=3600000
KEY_PATH=certs/server.pem
KEYBOARD=dvorak
GOPRIVATE=git.example.test/orchard/*
MAX_TOKENS=128000
TOKEN_ENDPOINT=https://login.example.test/token
AUTH_METHOD=session
POSTGRES_PASSWORD=postgres
OTHER_KEY=${API_KEY}
MAPS_KEY=your-key-here
HOST=localhost
DB=db.internal.example.test:5432
BIND=0.0.0.0
STAGE=production
CACHE=/var/cache/orchard
UPLOADS=storage/app/public
LANG=en_US.UTF-8
ADMIN=ann@example.test
POLL=15000ms
NODE=v20.11.1
PYTHON=python3.11
TOOLS=C:\tools\bin
GREETING="Hello there"
NODE_OPTIONS=--max-old-space-size=4096
IMAGE=python:3.11-slim
K=«hunter2-key»
L="«s3cr3t!»"
M=«correct-horse-battery»
N=«opensesame»
O=«839201847561029»
P=«ab/Cd+9x==»
API_KEY=«hunter2»
export DB_PASSWORD = '«correct horse # battery»' # the staging one
SECRET_KEY_BASE=«swordfish» # old
# OLD_TOKEN=«tok-retired-1»
PIN_PW=«a1b»
STRIPE=«pk0Zx81nQw7Lm3Vt»
DATABASE_URL=postgres://app:«p%40ssw0rd»@db.example.test:5432/app
HOOK=https://hooks.example.test/services/«X9fK2mQ7vB4nR8sT1wY6»
SEARCH=https://example.test/q?lang=en&api_key=«plain-words»&page=2
CONN="Server=db;Password=«open sesame»;Encrypt=yes"
PRIVATE_KEY="«-----BEGIN KEY-----
MIIEvQIBADANBgkqhkiG9w0BAQEFAASC
-----END KEY-----»"
`,
	"prod.env": "A_TOKEN=«first-value»\r\nB=2\r\n",
	".envrc":   "use flake\nexport GITHUB_TOKEN=«gh-secret-value»\nexport PATH=$PWD/bin:$PATH\n",
	".npmrc": "registry=https://npm.example.test/\n//npm.example.test/:_authToken=«4f1c-9a2b-77»\n" +
		"always-auth=true\n_auth=«dXNlcjpwYXNz»\n",
	".mcp.json": `{"mcpServers": {"a": {"command": "npx", "args": ["-y", "pkg@1.2.3", "--api-key", "«from-args»",
		"--token=«joined-arg»", "--rev", "0c45fe5a1b2c3d4e5f60718293a4b5c6d7e8f901"],
		"env": {"GITHUB_PERSONAL_ACCESS_TOKEN": "«abc-def-ghi»", "OPENAI": "«sk-abcdefghijklmnopqrst»",
    "LOG": "verbose"}},
		"b": {"url": "https://mcp.example.test/sse", "headers": {"Authorization": "«Bearer zzzzyyyyxxxx»"}}}}`,
	"config": `[remote "origin"]
	url = https://ann:«remote-pass»@git.example.test/a/b.git
	pushurl = https://«0123456789abcdef0123»@git.example.test/a/b.git
[remote "ssh"]
	url = ssh://git@git.example.test:22/a/b.git
[url "https://x:«instead-of»@git.example.test/"]
	insteadOf = https://git.example.test/
[http]
	extraheader = AUTHORIZATION: «basic eDp0b2tlbg==»
[branch "topic1a2b3c4d5e6f7g8h"]
	merge = refs/heads/topic1a2b3c4d5e6f7g8h
[credential]
	helper = store
`,
}

var unmark = strings.NewReplacer("«", "", "»", "")

func loaded() *Set {
	s := new(Set)
	for name, content := range files {
		s.Add(name, []byte(unmark.Replace(content)))
	}
	return s
}

// shape replaces each stretch from open to end with a bullet.
func shape(s, open, end string) string {
	parts := strings.Split(s, open)
	for i := 1; i < len(parts); i++ {
		_, parts[i], _ = strings.Cut(parts[i], end)
	}
	return strings.Join(parts, "•")
}

func TestSecretsAreMaskedAndTheRestStays(t *testing.T) {
	s := loaded()
	for name, content := range files {
		if got, want := shape(s.Mask(unmark.Replace(content)), maskStart, "]"), shape(content, "«", "»"); got != want {
			t.Errorf("%s:\n%s\nwant:\n%s", name, got, want)
		}
	}
	for text, want := range map[string]string{
		"login with hunter2.":              "login with [secret:API_KEY].",
		"p@ssw0rd, a1b":                    "[secret:DATABASE_URL], a1b",
		"correct horse # ba…":              "[secret:DB_PASSWORD]…",
		"MIIEvQIBADANBgkqhkiG9w0BAQEFAASC": "[secret:PRIVATE_KEY]",
		"zzzzyyyyxxxx":                     "[secret:Authorization]",
		"got hunter2-key, opensesame":      "got [secret:K], opensesame",
		"ends in hunt":                     "ends in hunt",
	} {
		if got := s.Mask(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPiecesAreMaskedLikeTheWhole(t *testing.T) {
	s := loaded()
	random := rand.New(rand.NewPCG(1, 2))
	for name, content := range files {
		whole := unmark.Replace(content)
		want := strings.Split(shape(content, "«", "»"), "•")
		for range 100 {
			var out []byte
			stream := s.Stream()
			for rest := whole; rest != ""; {
				n := min(len(rest), 1+random.IntN(12))
				out, rest = append(out, stream.Next([]byte(rest[:n]))...), rest[n:]
			}
			got := strings.Split(shape(string(out)+string(stream.Flush()), maskStart, "]"), "•")
			for i := range want {
				if len(got) != len(want) || got[i] != want[i] {
					t.Fatalf("%s: got %q, want %q", name, got, want)
				}
			}
		}
	}
	for text, want := range map[string]string{
		"Continue? yes": "Continue? yes", "it is hu": "it is ", "\x1b[1mhu": "\x1b[1m",
	} {
		stream := s.Stream()
		if got := string(stream.Next([]byte(text))) + string(stream.Pause()); got != want {
			t.Errorf("at a pause after %q: %q", text, got)
		}
	}
}

func TestLoadFollowsAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	var s Set
	for _, content := range []string{"\ufeffKEY=first-value\r\n",
		"\xff\xfeK\x00E\x00Y\x00=\x00s\x00e\x00c\x00o\x00n\x00d\x00"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		s.Load(path, path+".missing", filepath.Dir(path))
	}
	if got := s.Mask("first-value second"); got != "[secret:KEY] [secret:KEY]" {
		t.Error(got)
	}
	if s.MaskIn([]byte("a [secret:KEY]")) != "[secret:KEY]" || s.MaskIn([]byte("[secret:OTHER]")) != "" {
		t.Error("MaskIn finds other than the masks in use")
	}
}

func BenchmarkStream(b *testing.B) {
	stream, chunk := loaded().Stream(), []byte(strings.Repeat("ok  \tgithub.com/example/pkg\t0.012s\n", 2000))
	b.SetBytes(int64(len(chunk)))
	for b.Loop() {
		stream.Next(chunk)
	}
}

func TestUnmask(t *testing.T) {
	var s Set
	s.Add(".env", []byte("DB_PASSWORD=plum\nAPI_KEY=dev-Zx81kLmQ\n"))
	s.Add(".env.prod", []byte("API_KEY=prod-02pwRtXy\n"))
	const content = "dev: dev-Zx81kLmQ\nprod: prod-02pwRtXy\nDB_PASSWORD=plum ./app\n"
	for _, c := range []struct{ from, to, wantFrom, wantTo string }{
		{"prod: [secret:API_KEY]", "p: [secret:API_KEY]", "prod: prod-02pwRtXy", "p: prod-02pwRtXy"},
		{"DB_PASSWORD=[secret:DB_PASSWORD] ", "--pw [secret:DB_PASSWORD]",
			"DB_PASSWORD=plum ", "--pw [secret:DB_PASSWORD]"},
		{"[secret:API_KEY]\nprod: [secret:API_KEY]", "[secret:API_KEY],[secret:API_KEY]",
			"dev-Zx81kLmQ\nprod: prod-02pwRtXy", "[secret:API_KEY],[secret:API_KEY]"},
		{"prod: [secret:API_KEY]", "a: [secret:API_KEY]\nb: [secret:API_KEY]",
			"prod: prod-02pwRtXy", "a: prod-02pwRtXy\nb: prod-02pwRtXy"},
		{"./app", "[secret:API_KEY]", "./app", "[secret:API_KEY]"},
	} {
		if from, to := s.Unmask(c.from, c.to, content); from != c.wantFrom || to != c.wantTo {
			t.Errorf("%q: got %q and %q", c.from, from, to)
		}
	}
}

func TestEachLineOfAValueIsMasked(t *testing.T) {
	var s Set
	s.Add(".env", []byte("PASSPHRASE=\"plums in june\npears in autumn\"\n"))
	if got := s.Mask("+plums in june\n+pears in autumn\n"); got != "+[secret:PASSPHRASE]\n+[secret:PASSPHRASE]\n" {
		t.Errorf("got %q", got)
	}
	const content = "a = plums in june\npears in autumn\nport = 1"
	if from, to := s.Unmask(s.Mask(content), s.Mask(content)+"0", content); from != content || to != content+"0" {
		t.Errorf("got %q and %q", from, to)
	}
}
