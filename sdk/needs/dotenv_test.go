package needs

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func TestDotEnvReadsTheUsualSpellings(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".env")
	text := "\ufeffPLAIN=a # note\r\nexport SPACED = \"b c\"\nSINGLE='d#e'\nEMPTY=\n# OFF=f\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}

	got, err := readDotEnv(path)

	if want := map[string]string{"PLAIN": "a", "SPACED": "b c", "SINGLE": "d#e", "EMPTY": ""}; err != nil || !maps.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
