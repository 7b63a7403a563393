package api

import (
	"time"

	"github.com/apx-runtimes/apx/host/internal/home"
	"github.com/apx-runtimes/apx/host/internal/service"
)

const defaultDays, maxDays = 14, 366

func (c *call) usage() (any, error) {
	count, err := c.count("days", defaultDays)
	if err != nil {
		return nil, err
	}
	period := lastDays(time.Now(), min(max(count, 1), maxDays))
	filter, err := c.inProject(service.Filter{Since: period[0]})
	if err != nil {
		return nil, err
	}
	var warnings []string
	ledger, err := c.warningService(&warnings).Usage(c.Context(), filter, false)
	if err != nil {
		return nil, err
	}
	var days []map[string]any
	for _, day := range period {
		days = append(days, map[string]any{"day": day.Format(time.DateOnly), "runtimes": ledger.On(day).By("runtime")})
	}
	reply := map[string]any{"days": days, "runtimes": ledger.By("runtime"), "total": nil, "warnings": warnings}
	if total := ledger.By("total"); len(total) > 0 {
		reply["total"] = total[0]
	}
	return reply, nil
}

// lastDays returns the start of each day, up to that of now. It goes by the calendar, since a day need not have a midnight.
func lastDays(now time.Time, count int) []time.Time {
	year, month, today := now.Date()
	var days []time.Time
	for day := today + 1 - count; day <= today; day++ {
		days = append(days, home.StartOfDay(year, month, day))
	}
	return days
}
