// Package metrics writes Prometheus's text format. Its client library would add to the start of every apx process.
package metrics

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// ContentType is that of a response with metrics.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

// Family is the values of one metric.
type Family struct {
	name, kind, help string
	// values go by their labels, as those are written.
	values map[string]float64
}

// Gauge returns a metric that can fall.
func Gauge(name, help string) Family { return Family{name, "gauge", help, map[string]float64{}} }

// Counter returns one that only rises while its process lives.
func Counter(name, help string) Family { return Family{name, "counter", help, map[string]float64{}} }

// Add adds to the value that has these labels, which are a name and a value in turn.
func (f Family) Add(amount float64, labels ...string) Family {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, fmt.Sprintf(`%s="%s"`, pair[0], escape.Replace(strings.ToValidUTF8(pair[1], "?"))))
	}
	key := ""
	if len(pairs) > 0 {
		key = "{" + strings.Join(pairs, ",") + "}"
	}
	f.values[key] += amount
	return f
}

// Write writes families.
func Write(to io.Writer, families ...Family) {
	for _, f := range families {
		fmt.Fprintf(to, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
		for _, labels := range slices.Sorted(maps.Keys(f.values)) {
			fmt.Fprintf(to, "%s%s %g\n", f.name, labels, f.values[labels])
		}
	}
}
