package session

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/apx-runtimes/apx/host/internal/home"
)

func hostileText(random *rand.Rand) string {
	pieces := []string{"\n", "\r\n", "\r", "---", "...", "## Reply", "## Prompt", "> ", ">", " ", "\t", "status: failed", "format: 9", ": ", "#", "'", `"`, "null", "🙂", "\u2028", "\u0085", "\x00", "\uFEFF", "a"}
	var text strings.Builder
	for range random.IntN(12) {
		text.WriteString(pieces[random.IntN(len(pieces))])
	}
	return text.String()
}

func TestAnyTextSurvivesARecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	line := func() string { return strings.ReplaceAll(hostileText(random), "\n", "") }
	for range 5000 {
		want := Record{
			Format: Format, ID: "0123456789ab", Status: Completed, Started: Now(), Outcome: Done, Verdict: Verdict{ProtectedFiles: []string{}}, Files: []string{}, Denied: []string{line()},
			Title: line(), Labels: map[string]string{"a": line(), "null": line()},
			Result: line(), Cwd: "/" + hostileText(random), Prompt: hostileText(random), Output: hostileText(random),
		}
		want.AddWarnings(hostileText(random))
		want.SetQuestions([]Question{{ID: "1", Text: hostileText(random), Asked: Now()}})
		var file strings.Builder
		if err := want.encode(&file); err != nil {
			t.Fatal(err)
		}
		if got, err := decode(strings.NewReader(file.String()), true, nil); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v\nwrote %#v\n read %#v\n%s", err, want, got, file.String())
		}
	}
}

func TestARecordSavedByAnEditorReadsTheSameAndKeepsNewKeys(t *testing.T) {
	r := Record{Format: Format, ID: "0123456789ab", Status: Completed, Started: Now(), Prompt: "a\nb", Output: "c\nd", Path: filepath.Join(t.TempDir(), "r.md")}
	var file strings.Builder
	if err := r.encode(&file); err != nil {
		t.Fatal(err)
	}
	edited := "\uFEFF" + strings.ReplaceAll(strings.Replace(file.String(), "agent:", "ticket: [T-1, 007]\nagent:", 1), "\n", "\r\n")
	if err := os.WriteFile(r.Path, []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	got, err := Read(r.Path)
	if err != nil || got.Prompt != r.Prompt || got.Output != r.Output || got.Save() != nil {
		t.Fatalf("%+v, %v", got, err)
	}
	if saved, _ := os.ReadFile(r.Path); !strings.Contains(string(saved), "ticket: [T-1, 007]\n") {
		t.Errorf("the key is gone:\n%s", saved)
	}
}

func TestListingIsNewestFirstWheneverFilesWereWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	store := Store{Home: home.Home(t.TempDir()), Warn: func(err error) { t.Error(err) }}
	var want []time.Time
	for range 100 {
		r := Record{Format: Format, ID: IDOf(uuid.NewString()), Agent: []string{"", "a", "b"}[random.IntN(3)], Runtime: "x", Status: Completed}
		r.Started = Now().Add(-time.Duration(random.IntN(72*3600)) * time.Second)
		r.Path = PathFor(store.Home, "p", r)
		written := r.Started.Add(time.Duration(random.IntN(10*3600)) * time.Second)
		if err := r.Save(); err != nil || os.Chtimes(r.Path, written, written) != nil {
			t.Fatal(err)
		}
		want = append(want, r.Started)
	}
	slices.SortFunc(want, func(a, b time.Time) int { return b.Compare(a) })
	var got []time.Time
	for r, err := range store.All(t.Context(), Query{}) {
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, r.Started)
	}
	if !slices.EqualFunc(got, want, time.Time.Equal) {
		t.Errorf("the order is wrong:\n%v\nwant:\n%v", got, want)
	}
}

func TestResultOf(t *testing.T) {
	for reply, want := range map[string]string{
		"APC_RESULT: a\nAPC_RESULT: b: c\nbye": "b: c",
		"APC_RESULT:ok\r\n":                    "ok",
		"  \x1b[1mAPC_RESULT:\x1b[0m ok":       "ok",
		"**APC_RESULT:** ok":                   "ok",
		"**APC_RESULT**: ok":                   "ok",
		"**APC_RESULT: ok**":                   "ok",
		"`APC_RESULT: ok`":                     "ok",
		"**`APC_RESULT:`** `x`":                "`x`",
		"APC_RESULT: **a** and *b*":            "**a** and *b*",
		"I will print APC_RESULT: no":          "",
		"> APC_RESULT: quoted":                 "",
		"APC_RESULTS: no":                      "",
	} {
		if got := ResultOf(reply); got != want {
			t.Errorf("%q gave %q, want %q", reply, got, want)
		}
	}
}

func FuzzResultOf(f *testing.F) {
	f.Add("text\n  \x1b[1m**`APC_RESULT:`** ok\r\n")
	f.Fuzz(func(t *testing.T, reply string) {
		if result := ResultOf(reply); strings.ContainsAny(result, "\n\r\x1b") || result != strings.TrimSpace(result) || result != "" && !strings.Contains(reply, "APC_RESULT") {
			t.Errorf("result %q", result)
		}
		if result := ResultOf(reply + "\nAPC_RESULT: last"); result != "last" {
			t.Errorf("the last line gave %q", result)
		}
	})
}

// FuzzRecord checks that whatever reads as a record can be shown as JSON, and reads the same after a rewrite.
func FuzzRecord(f *testing.F) {
	f.Add("---\nformat: 1\nid: 0123456789ab\nstatus: completed\nstarted: 2026-01-02T03:04:05Z\ncost_usd: 0.5\nresult: 'a'\nmine: [1]\n---\n\n## Prompt\n\n> a\n\n## Reply\n\nb\n")
	f.Add("---\nid: 1\nstatus: ⚠️ Closed with error\nstarted: 2026-01-02T03:04:05Z\nresult: ⚠️ exit 2: x\n---\n# Runtime: a")
	f.Add("---\nformat: 1\nid: 0123456789ab\nstatus: completed\nstarted: 2026-01-02\ncost_usd: .nan\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := decode(strings.NewReader(text), true, nil)
		if err != nil {
			return
		}
		shown, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		var file strings.Builder
		if r.Format == 0 || r.encode(&file) != nil { // neither is ever rewritten
			return
		}
		again, err := decode(strings.NewReader(file.String()), true, nil)
		if shownAgain, _ := json.Marshal(again); err != nil || string(shown) != string(shownAgain) || again.Prompt != r.Prompt {
			t.Errorf("%v\n%s\n%s", err, shown, shownAgain)
		}
	})
}
