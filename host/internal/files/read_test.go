package files

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
)

// sample has each shape that apx's TOML files have.
type sample struct {
	Format  int                      `toml:"format"`
	Tables  map[string]sampleTable   `toml:"table"`
	Lists   map[string][]sampleTable `toml:"list"`
	Skipped string                   `toml:"-"`
}

type sampleTable struct {
	Args     []string          `toml:"args"`
	Env      map[string]string `toml:"env"`
	Untagged struct{ Text string }
}

func TestUnknownTOMLKeysCostNoMoreThanTheirLength(t *testing.T) {
	allocated := func(keys int) uint64 {
		var text strings.Builder
		for i := range keys {
			fmt.Fprintf(&text, "k%d = 1\n", i)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := DecodeTOML("f", text.String(), new(sample), "see the manual")
		runtime.ReadMemStats(&after)
		if err == nil || err.Error() != `f:1: unknown key "k0"; see the manual` {
			t.Fatal(err)
		}
		return after.TotalAlloc - before.TotalAlloc
	}
	few := allocated(200)
	many := allocated(2000)
	if many > 30*few {
		t.Errorf("ten times the keys took %d bytes in place of %d", many, few)
	}
}

// FuzzUnknownTOMLKeys holds DecodeTOML to the library's strict mode, which it stands in for.
func FuzzUnknownTOMLKeys(f *testing.F) {
	for _, seed := range []string{
		"format = 1\n[table.a]\nargs = ['x']\nenv.A = 'b'\nuntagged.text = 'c'\n",
		"FORMAT = 1\n[[List.a]]\n[list.a.env]\nA = 'b'\n",
		"list = {a = [{args = []}, {env = {A = 'b'}}]}",
		"format = 1\nformats = 2", "skipped = 'x'", "- = 'x'", "\n[tables.a]\nargs = []", "[table.a]\n\narg = []",
		"[[list.a]]\n[[list.a]]\nuntagged.txt = ''", "list = {a = [\n{},\n{arg = []}]}", "table.a = {untagged = {x = 1}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 2000 {
			t.Skip("strict mode is too slow for this")
		}
		want := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(new(sample))
		got := DecodeTOML("f", text, new(sample), "")
		if (got == nil) != (want == nil) {
			t.Fatalf("got %v, want %v", got, want)
		}
		if unknown, ok := errors.AsType[*toml.StrictMissingError](want); ok {
			line, _ := unknown.Errors[0].Position()
			if !strings.HasPrefix(got.Error(), fmt.Sprintf("f:%d: unknown key", line)) {
				t.Errorf("got %v, want an unknown key on line %d", got, line)
			}
		}
	})
}

func TestDeepJSONIsRefusedBeforeItIsIndented(t *testing.T) {
	deep := json.RawMessage(strings.Repeat("[", 9000) + strings.Repeat("]", 9000))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := EncodeJSONFile("f", Object{"x": deep})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > MaxText {
		t.Errorf("%d bytes were allocated; %v", allocated, err)
	}
}
