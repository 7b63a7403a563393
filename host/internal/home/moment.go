package home

import (
	"fmt"
	"strings"
	"time"
)

// Moment is a time as a user types it: an age such as 7d, or a month, a day or a time of day.
type Moment struct {
	// Start is its first instant, and End the first after it, so that a range from one day to another takes in both.
	Start, End time.Time
}

// UnmarshalText is ParseIn for the local zone.
func (m *Moment) UnmarshalText(text []byte) error { return m.ParseIn(time.Local, text) }

// ParseIn refuses a date such as 01/02/2026, which has two readings.
func (m *Moment) ParseIn(zone *time.Location, text []byte) error {
	typed := strings.ToUpper(strings.TrimSpace(string(text)))
	year, month, today := time.Now().In(zone).Date()
	if daysAgo, isWord := map[string]int{"TODAY": 0, "YESTERDAY": 1}[typed]; isWord {
		*m = Moment{startOfDayIn(zone, year, month, today-daysAgo), startOfDayIn(zone, year, month, today-daysAgo+1)}
		return nil
	}
	if day, err := time.Parse("2006-1-2", strings.ReplaceAll(typed, "/", "-")); err == nil {
		*m = Moment{startOfDayIn(zone, day.Year(), day.Month(), day.Day()), startOfDayIn(zone, day.Year(), day.Month(), day.Day()+1)}
		return nil
	}
	if first, err := time.Parse("2006-1", typed); err == nil {
		*m = Moment{startOfDayIn(zone, first.Year(), first.Month(), 1), startOfDayIn(zone, first.Year(), first.Month()+1, 1)}
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if instant, err := time.ParseInLocation(layout, strings.Replace(typed, " ", "T", 1), zone); err == nil {
			*m = Moment{instant, instant}
			return nil
		}
	}
	var age Age
	err := age.UnmarshalText(text)
	if err != nil && strings.Trim(typed, "0123456789") != "" { // a bare number has its own advice
		return fmt.Errorf("%q is neither a length of time (2h, 7d) nor a date (2026-03-31, 2026-03, '2026-03-31 14:00', today or yesterday)", text)
	}
	instant := time.Now().Add(-age.Duration)
	*m = Moment{instant, instant}
	return err
}

// StartOfDay returns the first instant of a local day, also where daylight saving skips midnight. The day may be outside its month.
func StartOfDay(year int, month time.Month, day int) time.Time {
	return startOfDayIn(time.Local, year, month, day)
}

func startOfDayIn(zone *time.Location, year int, month time.Month, day int) time.Time {
	midnight := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if midnight.Day() != time.Date(year, month, day, 12, 0, 0, 0, time.UTC).Day() {
		_, midnight = midnight.ZoneBounds()
	}
	return midnight
}
