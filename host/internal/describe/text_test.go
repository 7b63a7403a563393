package describe

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func TestInertChangesOnlyWhatAForgeActsOn(t *testing.T) {
	for _, text := range []string{"mail ada@example.com", "# A heading", "#include <x>", "a[0] != b && c", "see /issues/new", "[skipped]"} {
		if got := Inert(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
	actedOn := regexp.MustCompile(`(?i)(^|\W)@\w|[#!]\d|\bgh-\d|/(issues|pulls?)/\d|&#[\dx]|&commat;|\[(skip ci|ci skip|no ci)\]|co-authored-by:`)
	pieces := []string{"@", "ada", "#", "!", "12", "GH-", "/issues/", "/pull/", "&", "commat;", "x40;", "[skip ci]", "[CI skip]", "[no ci]", "Co-authored-by:", " ", "\n", "fixes ", "\x1b[0m", "\r", "`"}
	random := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		var text strings.Builder
		for range 1 + random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		if got := Inert(text.String()); actedOn.MatchString(got) || Inert(got) != got {
			t.Fatalf("%q became %q, and then %q", text.String(), got, Inert(got))
		}
	}
}
