package home

import (
	"testing"
	"time"
	_ "time/tzdata"
)

func inZone(t *testing.T, name string) {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	before := time.Local
	time.Local = zone
	t.Cleanup(func() { time.Local = before })
}

func TestADateIsAWholeLocalDay(t *testing.T) {
	inZone(t, "America/Santiago") // whose clocks go from 00:00 to 01:00 on 6 September 2026
	for typed, want := range map[string][2]string{
		"2026-09-05":           {"2026-09-05T04:00:00Z", "2026-09-06T04:00:00Z"},
		"2026/9/6":             {"2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"},
		" 2026-12 ":            {"2026-12-01T03:00:00Z", "2027-01-01T03:00:00Z"},
		"2026-09-05 14:00":     {"2026-09-05T18:00:00Z", "2026-09-05T18:00:00Z"},
		"2026-09-05t14:00:00z": {"2026-09-05T14:00:00Z", "2026-09-05T14:00:00Z"},
	} {
		var m Moment
		if err := m.UnmarshalText([]byte(typed)); err != nil {
			t.Fatal(err)
		}
		got := [2]string{m.Start.UTC().Format(time.RFC3339), m.End.UTC().Format(time.RFC3339)}
		if got != want {
			t.Errorf("%q is %v, want %v", typed, got, want)
		}
	}
}

func TestADateThatIsUnclearOrImpossibleIsRefused(t *testing.T) {
	for _, typed := range []string{"01/02/2026", "2026-02-30", "2026", "last week", ""} {
		if new(Moment).UnmarshalText([]byte(typed)) == nil {
			t.Errorf("%q is taken", typed)
		}
	}
}

// FuzzMoment checks that no accepted text gives a period that ends before it starts.
func FuzzMoment(f *testing.F) {
	for _, typed := range []string{"7d", "2026-03", "2026/3/31", "2026-03-31 14:00", "Yesterday"} {
		f.Add(typed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		var m Moment
		if m.UnmarshalText([]byte(typed)) == nil && m.End.Before(m.Start) {
			t.Errorf("%q is from %s to %s", typed, m.Start, m.End)
		}
	})
}
