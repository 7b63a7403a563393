package api

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

func TestNoDayRepeatsWhereDaylightSavingSkipsMidnight(t *testing.T) {
	santiago, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	local := time.Local
	time.Local = santiago
	t.Cleanup(func() { time.Local = local })

	var dates []string
	for _, day := range lastDays(time.Date(2024, 9, 9, 12, 0, 0, 0, santiago), 4) {
		dates = append(dates, day.Format("01-02"))
	}
	if got := strings.Join(dates, " "); got != "09-06 09-07 09-08 09-09" {
		t.Errorf("the days are %s", got)
	}
}
