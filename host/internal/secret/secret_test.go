package secret

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichVariablesAreBlanked(t *testing.T) {
	for entry, want := range map[string]string{
		"PGPASSWORD=hunter2hunter2":                      "[redacted PGPASSWORD]",
		"SECRET_KEY_BASE=0123456789abcdef":               "[redacted SECRET_KEY_BASE]",
		"OPENAI_API_KEY_2=sk-0123456789":                 "[redacted OPENAI_API_KEY_2]",
		"AWS_SECRET_ACCESS_KEY=/K7MDENG/bPxRfiCYEXAMPLE": "[redacted AWS_SECRET_ACCESS_KEY]",
		"DB_PASS=s3cr3t!x":                               "[redacted DB_PASS]",
		"DB=postgres://app:long-password@db/prod":        "postgres://app:[redacted DB.password]@db/prod",
		"DB=postgres://app:short@db/prod":                "postgres://[redacted DB.password]db/prod",
		"DB=Server=db;Password=long-password":            "Server=db;Password=[redacted DB.Password]",
		"HOOK=https://example.com/?token=long-password":  "https://example.com/?token=[redacted HOOK.token]",
		"POSTGRES_PASSWORD=postgres":                     "",
		"SIGNING_KEY=/etc/keys/signing":                  "",
		"TOKEN_FILE=tokens/production":                   "",
		"MAX_THINKING_TOKENS=1000000000000":              "",
		"GIT_CONFIG_KEY_0=credential.helper":             "",
		"REMOTE=ssh://git@example.com/project":           "",
	} {
		name, value, _ := strings.Cut(entry, "=")
		if want == "" {
			want = value
		}
		if got := new(Set).Add(InVariables(map[string]string{name: value})).Redact(value); got != want {
			t.Errorf("%s shows as %s", entry, got)
		}
	}
}

func TestWhichValuesOfAFileAreBlanked(t *testing.T) {
	for name, text := range map[string]string{
		".env":         "export STRIPE=\"hidden-value-1\" # shown\r\nMODE=development\r\nAPI=https://shown.example.com\r\n",
		"secrets.yml":  "host: shown.example.com\npassword: hidden-value-1\nurl: redis://:hidden-value-2@db\n",
		"account.json": `{"project": "shown-project-name", "private_key": "hidden-value-1"}`,
		"master.key":   "hidden0123456789abcdef0123456789\n",
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		got := new(Set).Add(InFile(path)).Redact(text)
		if strings.Contains(got, "hidden") || strings.Count(got, "shown") != strings.Count(text, "shown") || strings.Contains(text, "development") != strings.Contains(got, "development") {
			t.Errorf("%s shows as %q", name, got)
		}
	}
}

func TestAStoredSetBlanksWhatItDoesNotHold(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(size int) (text string) {
		for range size {
			text += string("XY"[random.IntN(2)])
		}
		return text
	}
	path := filepath.Join(t.TempDir(), "set")
	for range 300 {
		secrets := map[string]string{"a": word(8 + random.IntN(4)), "b": word(8 + random.IntN(8))}
		if err := new(Set).Add(secrets).Save(path); err != nil {
			t.Fatal(err)
		}
		text := word(random.IntN(9)) + secrets["a"] + word(random.IntN(2)) + secrets["b"] + " the end"
		got := new(Set).Load(path).Redact(text)
		stored, _ := os.ReadFile(path)
		for _, value := range secrets {
			if strings.Contains(got+string(stored), value) || !strings.HasSuffix(got, "] the end") {
				t.Fatalf("%s with %v shows as %s", text, secrets, got)
			}
		}
	}
}
